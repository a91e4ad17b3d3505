"""Making points that satisfy the constraints."""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.solvers.problem import Problem


def scatter(rows: IndexArray) -> FloatArray:
    """Numbers in [0, 1) that spread evenly over any run or stride of rows, without a seed."""
    return np.asarray((rows * 0.6180339887498949) % 1.0)


def meet_totals(problem: Problem, beta: FloatArray, residual: FloatArray) -> FloatArray:
    """Clip beta to its bounds, then move the variables that gain most until the sums are right."""
    beta = np.clip(beta, problem.lower, problem.upper)
    for group, shortfall in enumerate(problem.totals - problem.group_sums(beta)):
        if abs(shortfall) <= 1e-13 * np.abs(beta).sum():
            continue
        # Mirrored if need be so that variables rise: first to zero, then on to their bound.
        sign, members = np.sign(shortfall), np.flatnonzero(problem.group == group)
        value, slope = sign * beta[members], sign * residual[members]
        bound = (problem.upper if sign > 0 else -problem.lower)[members]
        room = np.concatenate([np.maximum(-value, 0), bound - np.maximum(value, 0)])
        slopes = np.concatenate([slope + problem.epsilon, slope - problem.epsilon])
        pieces = np.flatnonzero(room)
        pieces = pieces[np.argsort(-slopes[pieces], kind="stable")]
        moves = np.zeros(len(room))
        moves[pieces] = np.clip(abs(shortfall) - (np.cumsum(room[pieces]) - room[pieces]), 0, None)
        moves = np.minimum(moves, room) * (moves > 1e-12 * abs(shortfall))
        value = value + moves[: len(members)] + moves[len(members) :]
        beta[members] = sign * np.where(value >= bound * (1 - 1e-12), bound, value)
    return beta
