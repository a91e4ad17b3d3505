"""The outer level of SMO: choose a block, solve it, pass the change on, and shrink."""

import math

import numpy as np

from svm_engine import costs
from svm_engine.arrays import FloatArray, IndexArray
from svm_engine.kernels.gram import Gram
from svm_engine.simd import padded
from svm_engine.solvers import state as passes
from svm_engine.solvers.active_set import pivot_block, steps_before_pivots
from svm_engine.solvers.block import solve_block
from svm_engine.solvers.context import Context
from svm_engine.solvers.observer import Iterate, Observer
from svm_engine.solvers.problem import Outcome, Problem, Solution
from svm_engine.solvers.rounding import RoundingErrors, suits_float32
from svm_engine.solvers.workspace import Workspace

_SMALLEST_BLOCK, _BLOCK_PER_ROOT_OF_ROWS, _BLOCK_PER_FREE = 256, 5, 1.5
# A block is solved until its gap is this share of the overall gap.
_BLOCK_GAP_SHARE = 0.2
_STEPS_PER_BLOCK = 100_000
# Most of a block's kernel values go unread if it has more variables than these for each step.
_MOST_VARIABLES_PER_STEP = 2
# Fits that share a kernel keep its rows if this share of them fits, since not all are ever needed.
_LEAST_SHARE_KEPT = 0.75
# After pivots, pair steps get this share of their time, in case they now do better.
_PAIR_STEP_SHARE = 0.25
# Variables with slack are set aside, if less than this share remains.
_SHRINK_SHARE = 0.7

_NOTHING, _NOBODY = np.empty(0), np.empty(0, np.int64)


class Smo:
    """Solves one problem. Residuals are float64 throughout; kernel values may be float32."""

    def __init__(
        self,
        problem: Problem,
        gram: Gram,
        context: Context,
        workspace: Workspace,
        warm: Solution | None = None,
        sample_tol: float | None = None,
        observer: Observer | None = None,
    ) -> None:
        """With `sample_tol` the solution is only a guide: looser, and not verified."""
        n = len(problem)
        self._problem, self._context, self._workspace = problem, context, workspace
        self._tol, self._is_guide = sample_tol or context.tol, sample_tol is not None
        self._exact, self._observer = gram, observer
        self._gram = gram.in_float32() if suits_float32(problem, gram) else gram
        beta, residual = (warm.beta, warm.residual) if warm else (np.zeros(n), problem.target)
        self._state = passes.new_state(problem, beta.copy(), residual.copy())
        self._rounding = RoundingErrors(
            problem, self._state, warm.errors.copy() if warm else np.zeros(n)
        )
        self._everyone, self._scratch = np.arange(n), np.zeros(n, np.bool_)
        self._tops, self._bottoms, self._levels = np.empty((3, len(problem.totals)))
        self._steps = self._blocks = 0
        self._steps_per_block = float(context.largest_block)  # a running mean
        self._other_work = 0  # the cost of blocks and pivots, in pair steps
        self._objective = 0.0  # kept up for progress reports only
        self._pivots_due = steps_before_pivots(n)
        self._obstacle: Outcome | None = None

    def solve(self, start: FloatArray, focus: IndexArray | None = None, steps: int = 0) -> Solution:
        """Begin at the feasible point `start`, and with the variables in `focus` if given."""
        state, before, others = self._state, self._state.beta.copy(), self._everyone
        state.beta[:], self._steps = start, steps
        passes.reset_offsets(state)
        is_expensive = len(others) ** 2 * self._gram.nanoseconds > costs.MATRIX_WORTH_KEEPING
        if self._workspace.is_repeated and is_expensive and not self._is_guide:
            self._open_cache(others, n_rows_needed=int(_LEAST_SHARE_KEPT * len(others)))
        if focus is not None:
            self._catch_up(focus, before)
            self._descend(focus, _NOBODY)
            others = np.delete(others, focus)
        self._catch_up(others, before)
        self._objective = passes.objective(state, self._problem.target)
        outcome = self._converge()
        gap = self._survey(self._everyone)
        passes.find_levels(state, self._tops, self._bottoms, self._levels)
        figures = self._levels, gap, passes.objective(state, self._problem.target), self._steps
        return Solution(state.beta, state.residual, self._rounding.errors, *figures, outcome)

    def _converge(self) -> Outcome:
        """Descend, then recompute more precisely each residual whose rounding could matter."""
        rounding = self._rounding
        for attempt in range(8):
            steps_before, gap = self._steps, self._descend(self._everyone, _NOBODY)
            needs_float64 = self._obstacle is Outcome.IMPRECISE and self._gram is not self._exact
            if (self._obstacle or self._is_guide) and not needs_float64:
                return self._obstacle or Outcome.CONVERGED
            goal = self._goal()
            doubtful = rounding.doubtful(self._gram, self._tops, self._bottoms, goal)
            if gap < goal and len(doubtful) == 0:
                return Outcome.CONVERGED
            if gap < goal and attempt and rounding.worst_gap(self._exact.originals()) < 2 * goal:
                return Outcome.CONVERGED
            if attempt > 2 and self._steps == steps_before:
                break
            if attempt == 2:
                # Where many rows lie on the margin, each descent would bring up a few more.
                doubtful = self._everyone
            rounding.recompute(self._exact, doubtful, goal, self._context.team)
            if attempt >= 1 or needs_float64:
                self._gram, self._obstacle = self._exact, None
        return Outcome.IMPRECISE

    def _descend(self, active: IndexArray, block: IndexArray) -> float:
        """Close the gap among `active`, whose residuals are up to date before and after."""
        gap, inherited_cache = self._survey(active), self._workspace.cache
        while gap >= (goal := self._goal()) and not self._is_stuck(gap):
            near, far, n_free = passes.partition(self._state, active, self._tops, self._bottoms)
            size = self._block_size(n_free)
            may_shrink = self._context.shrinking and len(active) > size
            if may_shrink and len(near) < _SHRINK_SHARE * len(active):
                before = self._state.beta.copy()
                self._descend(near, passes.among(block, near, self._scratch))
                self._catch_up(far, before)
                gap, block = self._survey(active), _NOBODY
            elif len(active) <= min(1.3 * size, self._context.largest_block):
                gap = self._step(active, active, gap, goal / 2)
            else:
                if self._gram.nanoseconds >= costs.VALUE_WORTH_CACHING:
                    self._open_cache(active, n_rows_needed=max(size, n_free))
                n_groups = len(self._tops)
                # In a flat valley a small gap says little about how far there is to go.
                share = 0.0 if self._steps >= self._pivots_due else _BLOCK_GAP_SHARE
                size = self._block_size(n_free, _MOST_VARIABLES_PER_STEP * self._steps_per_block)
                block = passes.choose_block(
                    self._state, active, block, size, n_groups, self._scratch
                )
                gap = self._step(active, np.sort(block), gap, max(goal / 2, share * gap))
        if self._workspace.cache is not inherited_cache:
            self._workspace.cache = None  # it lacks the columns that the caller will ask for
        return gap

    def _step(self, active: IndexArray, block: IndexArray, gap: float, goal: float) -> float:
        """Solve one block, update the active residuals, and return their gap."""
        state, before = self._state, self._state.beta[block]
        if self._observer and self._steps + 1 >= self._observer.due:
            passes.find_levels(state, self._tops, self._bottoms, self._levels)
            rows = self._problem.rows
            self._observer.show(Iterate(rows, state.beta, self._levels, gap, self._steps))
        self._solve_block(block, gap, goal)

        change = state.beta[block] - before
        has_moved = change.nonzero()[0]
        if len(has_moved) == 0:
            self._obstacle = Outcome.IMPRECISE
            return gap
        moved, change = block[has_moved], change[has_moved]
        old_residual = state.residual[moved]
        gap = self._survey(active, self._product(active, moved, change))
        if self._context.wants_progress:
            self._report(active, moved, change, old_residual, gap)
        return gap

    def _solve_block(self, block: IndexArray, gap: float, goal: float) -> None:
        """Make pivots if they are due and can move anything, and otherwise pair steps."""
        if self._steps >= self._pivots_due and self._gram is not self._exact:
            self._obstacle = Outcome.IMPRECISE
            return
        state, limit = self._state, self._context.max_steps or 2**62
        matrix, stride = self._workspace.block_matrix(self._gram, self._problem.rows[block])
        operands = state, block, matrix, stride, (self._tops + self._bottoms) / 2
        if self._steps >= self._pivots_due:
            before = state.beta[block]
            pivots, cost = pivot_block(*operands, goal, limit - self._steps)
            self._steps, self._other_work = self._steps + pivots, self._other_work + cost
            self._pivots_due = self._steps + int(_PAIR_STEP_SHARE * cost) + 1
            if not np.array_equal(state.beta[block], before):
                return
        crawl = steps_before_pivots(len(block))
        allowed = min(_STEPS_PER_BLOCK, crawl, min(limit, self._pivots_due) - self._steps)
        steps = solve_block(*operands, gap, goal, allowed)
        self._steps += steps
        self._steps_per_block = (self._steps_per_block + steps) / 2
        if steps == crawl:  # however few steps the whole problem has taken
            self._pivots_due = self._steps

    def _catch_up(self, variables: IndexArray, before: FloatArray) -> None:
        """Update residuals that were right when beta was `before`."""
        state = self._state
        if len(moved := (state.beta != before).nonzero()[0]):
            change = state.beta[moved] - before[moved]
            self._survey(variables, self._product(variables, moved, change))

    def _product(self, queries: IndexArray, sources: IndexArray, change: FloatArray) -> FloatArray:
        rows, kernel = self._problem.rows, self._workspace.reader(self._gram)
        return kernel.product(rows[queries], rows[sources], change, self._context.team)

    def _survey(self, variables: IndexArray, change: FloatArray = _NOTHING) -> float:
        return passes.survey(self._state, variables, change, self._tops, self._bottoms)

    def _goal(self) -> float:
        return passes.gap_goal(self._tol, self._problem.least_scale, self._tops, self._bottoms)

    def _is_stuck(self, gap: float) -> bool:
        """Whether no steps are left, or more of them in this precision cannot help."""
        self._context.team.checkpoint()
        self._blocks += 1
        self._other_work += 1000
        limit = self._context.max_steps
        # Far more than a solvable problem was seen to need, yet seconds for a small one.
        patience = 1e7 + 1e4 * len(self._problem)
        if limit is not None and self._steps >= limit:
            self._obstacle = Outcome.MAX_ITER
        elif limit is None and self._steps + self._other_work > patience:
            self._obstacle = Outcome.ILL_CONDITIONED
        elif self._blocks % 32 == 0 and self._rounding.is_noise(self._gram, gap):
            self._obstacle = Outcome.IMPRECISE
        return self._obstacle is not None

    def _block_size(self, n_free: int, most_needed: float = math.inf) -> int:
        """Free variables do best together."""
        if self._steps >= self._pivots_due:
            return self._context.largest_block * 2 // 3
        by_rows = _BLOCK_PER_ROOT_OF_ROWS * math.sqrt(len(self._problem))
        wanted = max(_SMALLEST_BLOCK, by_rows, min(_BLOCK_PER_FREE * n_free, most_needed))
        return min(self._context.largest_block, int(wanted))

    def _open_cache(self, active: IndexArray, n_rows_needed: int) -> None:
        """Cache rows over these columns if enough fit, unless the open cache will do."""
        gram, cache, room = self._gram, self._workspace.cache, self._context.cache_bytes
        if cache and cache.gram is gram:
            is_much_narrower = len(active) < _SHRINK_SHARE * len(cache.columns)
            if not (cache.has_overflowed and is_much_narrower):
                return
        needed = n_rows_needed * padded(len(active)) * gram.dtype.itemsize
        if gram.is_worth_caching and needed <= room:
            rows = self._problem.rows
            self._workspace.open_cache(gram, rows[active], int(rows.max()) + 1, room)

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
        share = 0.1 if self._is_guide else 0.97
        self._context.note(share * (thinning + closing + searching) / 3, gap, self._objective)
