"""Coordinate descent on w itself, for linear problems with too many features for Newton.

One variable moves at a time, as in Hsieh et al., "A Dual Coordinate Descent Method for
Large-scale Linear SVM" (2008). The sums are kept by the method of multipliers, so the bias
is not penalised. The result is only a start: SMO checks it and has the last word.
"""

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.jit import compiled
from svm_engine.kernels.linear import add_row, row_dot
from svm_engine.kernels.tiles import Rows
from svm_engine.solvers import state as passes
from svm_engine.solvers.context import Context
from svm_engine.solvers.feasible import meet_totals
from svm_engine.solvers.problem import Problem

_MOST_SWEEPS = 2000
# Starting a sweep takes as long as so many turns.
_TURNS_PER_CALL = 100
# Variables with slack are left out of sweeps until the worst violation falls to this share.
_REVISIT_SHARE = 0.1
# The penalty on a wrong sum, relative to a typical squared norm.
_PENALTY = 0.03


def approach(
    problem: Problem, features: Rows, context: Context, most_turns: float = np.inf
) -> tuple[FloatArray, int] | None:
    """A feasible beta that is usually optimal already, and the sweeps it took.

    None if the variables would need more turns than these in all.
    """
    n, random = len(problem), np.random.default_rng(0)
    state = passes.new_state(problem, np.zeros(n), problem.target.copy())
    typical_norm = float(features.norms[problem.rows].mean()) or 1.0
    w, levels = np.zeros(features.width), np.zeros(len(problem.totals))
    excess = -np.array(problem.totals)
    active, slack, revisit_below = np.arange(n), np.inf, np.inf
    for sweeps in range(1, 1 + min(_MOST_SWEEPS, context.max_steps or _MOST_SWEEPS)):
        context.team.checkpoint()
        if (most_turns := most_turns - len(active) - _TURNS_PER_CALL) < 0:
            return None
        is_everyone = len(active) == n
        random.shuffle(active)
        worst, kept = _sweep(
            state,
            features,
            problem.rows,
            problem.target,
            active,
            slack,
            _PENALTY * typical_norm,
            w,
            levels,
            excess,
        )
        worst = max(worst, typical_norm * float(np.abs(excess).max()))
        if context.wants_progress:
            context.note(sweeps / (sweeps + 20), worst, passes.objective(state, problem.target))
        if is_everyone and worst < context.tol / 2:
            break
        if is_everyone:
            revisit_below = max(_REVISIT_SHARE * worst, context.tol / 2)
        active, slack = np.arange(n) if worst < revisit_below else active[:kept], worst / 2
    return meet_totals(problem, state.beta, state.residual), sweeps


@compiled
def _sweep(
    state: passes.State,
    features: Rows,
    rows: IndexArray,
    target: FloatArray,
    active: IndexArray,
    slack: float,
    penalty: float,
    w: FloatArray,
    levels: FloatArray,
    excess: FloatArray,
) -> tuple[float, int]:
    """Minimise over each variable in turn, and move those to keep to the front of `active`."""
    worst, kept = 0.0, 0
    for variable in active:
        row, group, old = rows[variable], state.group[variable], state.beta[variable]
        state.residual[variable] = target[variable] - row_dot(features, row, w)
        slope = state.residual[variable] - levels[group] - penalty * excess[group]
        up, down = passes.slope_offsets(state, variable)
        violation = max(slope + up, -slope - down)
        if violation > -slack:
            active[kept], kept = variable, kept + 1
        if violation > 0:
            worst, curvature = max(worst, violation), features.norms[row] + penalty
            pull = old * curvature + slope
            new = np.sign(pull) * max(abs(pull) - state.epsilon, 0.0) / curvature
            state.beta[variable] = min(max(new, state.lower[variable]), state.upper[variable])
            add_row(features, row, state.beta[variable] - old, w)
            excess[group] += state.beta[variable] - old
    for group in range(len(levels)):
        levels[group] += penalty * excess[group]
    return worst, kept
