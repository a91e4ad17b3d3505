"""Solving a block by the interior-point method, for when SMO crawls through it."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from svm_engine.arrays import FloatArray
from svm_engine.kernels.layout import arrange_dense
from svm_engine.solvers import interior_point
from svm_engine.solvers.context import Context
from svm_engine.solvers.problem import Problem
from svm_engine.threads import single_threaded_blas


def solve_by_newton(
    block: Problem, matrix: FloatArray, beta: FloatArray, residual: FloatArray, context: Context
) -> tuple[FloatArray, float]:
    """A better beta or else the same one, and roughly the nanoseconds that trying took.

    Ill-conditioned kernel matrices have low numerical rank, so K = Z Z' with a narrow Z.
    """
    with single_threaded_blas():
        triangle, pivots, rank, _ = lapack.dpstrf(matrix, lower=True)
        factor = np.zeros((len(block), max(rank, 1)))
        factor[pivots - 1, :rank] = np.tril(triangle[:, :rank])
        # Pose the block as a problem of its own, with the other variables held where they are.
        alone = replace(
            block,
            rows=np.arange(len(block)),
            target=residual + factor @ (beta @ factor),
            totals=tuple(block.group_sums(beta)),
        )
        features = arrange_dense(factor, np.zeros(factor.shape[1]), False, False, beta)
        found, iterations = interior_point.approach(alone, features, context, False)
        change = found - beta
        # The factor is wrong for a kernel that is not positive definite, so judge by K itself.
        gain = change @ (residual - matrix @ change / 2)
    gain -= block.epsilon * (np.abs(found) - np.abs(beta)).sum()
    nanoseconds = (iterations + 1) * (300_000 + 0.1 * len(block) * rank**2) + 10 * matrix.size
    return (found if gain > 0 else beta), nanoseconds
