"""The outer level of SMO: choose a block, solve it, pass the change on, and shrink."""

import math

import numpy as np

from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.kernels.cache import RowCache
from svm_engine.kernels.gram import Gram
from svm_engine.simd import padded
from svm_engine.solvers import state as passes
from svm_engine.solvers.block import solve_block
from svm_engine.solvers.context import Context, Workspace
from svm_engine.solvers.newton_block import solve_by_newton
from svm_engine.solvers.problem import Outcome, Problem, Solution

# A block is solved until its gap is this share of the overall gap.
_BLOCK_GAP_SHARE = 0.2
# Variables with more slack than this share of the gap are set aside, if few enough remain.
_SHRINK_SLACK, _SHRINK_SHARE = 0.05, 0.7
# Kernels that cost this much are cached from the start, and cheaper ones only near the end.
_COSTLY_NANOSECONDS = 2.0
_ACTIVE_PER_FREE_TO_CACHE = 6
_SMALLEST_BLOCK, _BLOCK_PER_ROOT_OF_ROWS, _BLOCK_PER_FREE = 256, 5, 1.5
_STEPS_PER_BLOCK = 100_000
# In nu-SVC, a margin below this is taken for none at all.
THINNEST_MARGIN = 1e-7

_NOTHING, _NOBODY = np.empty(0), np.empty(0, np.int64)


class Smo:
    """Solves one problem. Residuals are float64 throughout; kernel values may be float32."""

    def __init__(
        self,
        problem: Problem,
        gram: Gram,
        context: Context,
        warm: Solution | None,
        sample_tol: float | None,
    ) -> None:
        """With `sample_tol` the solution is only a guide: looser, unverified and unreported."""
        n, n_groups = len(problem), len(problem.totals)
        self._problem, self._exact, self._context = problem, gram, context
        self._tol, self._is_guide = sample_tol or context.tol, sample_tol is not None
        self._reports = context.wants_progress and not self._is_guide
        self._gram = gram.rough() if _suits_single_precision(problem, gram) else gram
        beta, residual = (warm.beta, warm.residual) if warm else (np.zeros(n), problem.target)
        self._state = passes.new_state(problem, beta.copy(), residual.copy())
        self._errors = warm.errors.copy() if warm else np.zeros(n)
        self._travel = np.zeros(n)  # squared moves whose rounding `_errors` does not yet hold
        self._everyone, self._scratch = np.arange(n), np.zeros(n, np.bool_)
        self._tops, self._bottoms = np.empty(n_groups), np.empty(n_groups)
        self._cache: RowCache | None = None
        self._steps = self._blocks = 0
        self._objective = 0.0
        # Well-conditioned problems end long before this step.
        self._newton_due = 500_000 + 100 * n
        self._obstacle: Outcome | None = None
        self._workspace = Workspace()

    def solve(self, start: FloatArray, focus: IndexArray | None = None, steps: int = 0) -> Solution:
        """Begin at the feasible point `start`, and with the variables in `focus` if given."""
        state, before, self._steps = self._state, self._state.beta.copy(), steps
        state.beta[:] = start
        self._travel += (start - before) ** 2
        passes.reset_offsets(state)
        with self._context.workspace() as self._workspace:
            others = self._everyone
            if focus is not None:
                self._catch_up(focus, before)
                self._descend(focus, _NOBODY)
                others = np.setdiff1d(others, focus, assume_unique=True)
            self._catch_up(others, before)
            self._objective = self._problem.objective(state.beta, state.residual)
            outcome = self._converge()
        gap = self._survey(self._everyone)
        levels = passes.group_levels(state, self._tops, self._bottoms)
        objective = self._problem.objective(state.beta, state.residual)
        return Solution(
            state.beta, state.residual, self._errors, levels, gap, objective, self._steps, outcome
        )

    def _converge(self) -> Outcome:
        """Descend, then recompute in float64 each residual whose rounding could matter."""
        for attempt in range(8):
            self._descend(self._everyone, _NOBODY)
            is_rough = self._gram is not self._exact
            if self._obstacle and not (is_rough and self._obstacle is Outcome.IMPRECISE):
                return self._obstacle
            if self._is_guide and not self._obstacle:
                return Outcome.CONVERGED
            doubtful = self._doubtful()
            if len(doubtful) == 0 and self._survey(self._everyone) < self._goal():
                return Outcome.CONVERGED
            self._recompute(doubtful)
            if attempt >= 1 or self._obstacle:
                self._gram, self._obstacle = self._exact, None
        return Outcome.IMPRECISE

    def _doubtful(self) -> IndexArray:
        """The variables whose true slope might lie over half of tol beyond the extremes."""
        moved = np.flatnonzero(self._travel)
        rows = self._problem.rows
        self._errors += self._gram.rounding(rows, rows[moved], np.sqrt(self._travel[moved]))
        self._travel[moved] = 0.0
        self._survey(self._everyone)
        beyond = passes.violations(self._state, self._everyone, self._bottoms, self._tops)
        is_doubtful = beyond + self._errors > self._goal() / 2
        # Errors that leave the gap alone can still spoil the objective that is reported.
        beta = self._state.beta
        objective = self._problem.objective(beta, self._state.residual)
        if self._gram is not self._exact and math.sqrt(
            np.square(beta * self._errors).sum()
        ) > 2e-4 * abs(objective):
            is_doubtful |= beta != 0
        return np.flatnonzero(is_doubtful)

    def _recompute(self, variables: IndexArray) -> None:
        problem, beta = self._problem, self._state.beta
        support = np.flatnonzero(beta)
        operands = problem.rows[variables], problem.rows[support], beta[support]
        scores = self._exact.product(*operands, self._context.team)
        self._state.residual[variables] = problem.target[variables] - scores
        self._errors[variables] = self._exact.rounding(*operands)

    def _descend(self, active: IndexArray, block: IndexArray) -> None:
        """Close the gap among `active`, whose residuals are up to date before and after."""
        gap, inherited_cache = self._survey(active), self._cache
        while gap >= (goal := self._goal()) and not self._is_stuck(gap):
            near, far, n_free = passes.partition(
                self._state, active, self._tops, self._bottoms, _SHRINK_SLACK * gap
            )
            size = self._block_size(n_free)
            if self._steps >= self._newton_due:
                size = self._context.largest_block * 2 // 3  # its copies need the other half
            may_shrink = self._context.shrinking and len(active) > size
            if may_shrink and len(near) < _SHRINK_SHARE * len(active):
                before = self._state.beta.copy()
                self._descend(near, block[np.isin(block, near, kind="table")])
                self._catch_up(far, before)
                gap, block = self._survey(active), _NOBODY
            elif len(active) <= min(1.3 * size, self._context.largest_block):
                gap = self._step(active, active, gap, goal / 2)
            else:
                self._consider_caching(active, n_free, size)
                block = passes.choose_block(
                    self._state, active, block, size, len(self._tops), self._scratch
                )
                gap = self._step(active, block, gap, max(goal / 2, _BLOCK_GAP_SHARE * gap))
        if self._cache is not inherited_cache:
            self._cache = None  # it lacks the columns that the caller will ask for

    def _step(self, active: IndexArray, block: IndexArray, gap: float, goal: float) -> float:
        """Solve one block, update the active residuals, and return their gap."""
        state, rows, team = self._state, self._problem.rows, self._context.team
        kernel = self._cache or self._gram
        # An odd number of cache lines between rows keeps columns from evicting each other.
        width = padded(len(block))
        stride = width + 64 // self._gram.dtype.itemsize
        matrix = self._workspace.buffer("block", width * stride, self._gram.dtype)
        block_rows, before = rows[block], state.beta[block]
        kernel.fill(block_rows, block_rows, matrix, np.arange(len(block)) * stride, team)
        if is_newton := self._steps >= self._newton_due:
            self._solve_by_newton(block, matrix.reshape(width, stride)[: len(block), : len(block)])
        if self._obstacle:
            return gap
        if not is_newton or np.array_equal(state.beta[block], before):
            steps = min(_STEPS_PER_BLOCK, (self._context.max_steps or 2**62) - self._steps)
            levels = (self._tops + self._bottoms) / 2
            self._steps += solve_block(state, block, matrix, stride, levels, gap, goal, steps)

        change = state.beta[block] - before
        has_moved = np.flatnonzero(change)
        if len(has_moved) == 0:
            self._obstacle = Outcome.IMPRECISE
            return gap
        moved, change = block[has_moved], change[has_moved]
        self._travel[moved] += change * change
        old_residual = state.residual[moved]
        gap = self._survey(active, kernel.product(rows[active], rows[moved], change, team))
        if self._reports:
            self._report(active, moved, change, old_residual, gap)
        return gap

    def _solve_by_newton(self, block: IndexArray, matrix: FloatArray) -> None:
        if self._gram is not self._exact:
            self._obstacle = Outcome.IMPRECISE
            return
        state, alone = self._state, self._problem.take(block)
        state.beta[block], nanoseconds = solve_by_newton(
            alone, matrix, state.beta[block], state.residual[block], self._context
        )
        passes.reset_offsets(state)
        # SMO gets as long again before the next try, so a useless try at most doubles the time.
        self._newton_due = self._steps + int(nanoseconds / (100 + len(block)))

    def _catch_up(self, variables: IndexArray, before: FloatArray) -> None:
        """Update residuals that were right when beta was `before`."""
        change = self._state.beta - before
        moved, rows = np.flatnonzero(change), self._problem.rows
        if len(moved):
            self._state.residual[variables] -= (self._cache or self._gram).product(
                rows[variables], rows[moved], change[moved], self._context.team
            )

    def _survey(self, variables: IndexArray, change: FloatArray = _NOTHING) -> float:
        return passes.survey(self._state, variables, change, self._tops, self._bottoms)

    def _goal(self) -> float:
        """The gap to get below, as of the last survey."""
        if not self._problem.is_scaled_by_margin:
            return self._tol
        widest_margin = (self._tops[1] - self._bottoms[0]) / 2
        narrowest_margin = (self._bottoms[1] - self._tops[0]) / 2
        margin = max(narrowest_margin, widest_margin / 2, THINNEST_MARGIN)
        return self._tol * min(1.0, float(margin))

    def _is_stuck(self, gap: float) -> bool:
        """Whether no steps are left, or more of them in this precision cannot help."""
        self._context.team.checkpoint()
        self._blocks += 1
        limit = self._context.max_steps
        # Far more than a solvable problem was seen to need, yet seconds for a small one.
        patience = 1e7 + 1e4 * len(self._problem)
        if limit is not None and self._steps >= limit:
            self._obstacle = Outcome.MAX_ITER
        elif limit is None and self._steps + 1000 * self._blocks > patience:
            self._obstacle = Outcome.ILL_CONDITIONED
        elif self._blocks % 32 == 0 and len(support := np.flatnonzero(self._state.beta)):
            rows = self._problem.rows[support]
            if gap < np.median(self._gram.rounding(rows, rows, self._state.beta[support])) / 100:
                self._obstacle = Outcome.IMPRECISE
        return self._obstacle is not None

    def _block_size(self, n_free: int) -> int:
        """Free variables are coupled and do best together; a larger block mostly idles."""
        by_rows = _BLOCK_PER_ROOT_OF_ROWS * math.sqrt(len(self._problem))
        wanted = max(_SMALLEST_BLOCK, by_rows, _BLOCK_PER_FREE * n_free)
        return min(self._context.largest_block, int(wanted))

    def _consider_caching(self, active: IndexArray, n_free: int, block_size: int) -> None:
        gram, cache = self._gram, self._cache
        if cache and not (
            cache.has_overflowed and len(active) < _SHRINK_SHARE * len(cache.columns)
        ):
            return
        room, width = self._context.cache_bytes // gram.dtype.itemsize, padded(len(active))
        will_be_reused = (
            gram.nanoseconds >= _COSTLY_NANOSECONDS
            or len(active) <= _ACTIVE_PER_FREE_TO_CACHE * n_free
        )
        if gram.is_worth_caching and will_be_reused and room >= width * max(block_size, n_free):
            rows = self._problem.rows
            memory = self._workspace.buffer("cache", room, gram.dtype)
            self._cache = RowCache(gram, rows[active], int(rows.max()) + 1, memory)

    def _report(
        self,
        active: IndexArray,
        moved: IndexArray,
        change: FloatArray,
        old_residual: FloatArray,
        gap: float,
    ) -> None:
        state = self._state
        beta = state.beta[moved]
        kink = state.epsilon * (np.abs(beta) - np.abs(beta - change))
        self._objective += float((kink - change * (old_residual + state.residual[moved]) / 2).sum())
        # The gap stays high while support vectors are being found, but the active set thins.
        thinning = 1 - len(active) / len(self._problem)
        closing = math.log(max(1.0, 2 / max(gap, self._tol))) / math.log(2 + 2 / self._tol)
        searching = 1 - 1 / (1 + 4 * self._steps / len(self._problem))
        self._context.note((thinning + closing + searching) / 3.1, gap, self._objective)


def _suits_single_precision(problem: Problem, gram: Gram) -> bool:
    """Whether float32 saves time, and resolves the problem well enough to lead the way."""
    if len(problem) ** 2 * gram.nanoseconds < 500_000 or gram.rough() is gram:
        return False
    scale = float(np.abs(problem.target).max()) or 1.0
    reach = float((problem.upper - problem.lower).mean()) * gram.rough().typical_value()
    return 1e-6 < scale < 1e8 and reach < 1e4 * scale
