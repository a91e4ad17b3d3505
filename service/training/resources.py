"""What a training run may use, and whom it reports to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from service.training.batches import Spread, score_here
from svm_engine.threads import Team


@dataclass(frozen=True)
class Resources:
    threads: int | None = None
    cache_size_mb: float = 200
    seconds: float = float("inf")
    # Receives the share done, about ten times a second. An exception from it ends the training.
    on_progress: Callable[[float], None] = lambda fraction: None
    # Receives the kind and content of each event that `trace` asks for.
    on_event: Callable[[str, dict[str, Any]], None] = lambda kind, content: None
    # Scores the batches of a long search, perhaps with the help of other workers.
    spread: Spread = score_here

    def part(self, start: float, end: float) -> Resources:
        """For the stretch of the work between these two shares of it."""
        return replace(
            self,
            seconds=self.seconds * (end - start),
            on_progress=lambda fraction: self.on_progress(start + fraction * (end - start)),
        )

    def share_out[T](
        self, tasks: Sequence[Callable[[Resources], T]], shares: Sequence[float], *, at_once: bool
    ) -> list[T]:
        """Run tasks that each take this share of the work, in turn or side by side."""
        team, done = Team(self.threads if at_once else 1), [0.0] * len(tasks)

        def run(index: int) -> T:
            def on_progress(fraction: float) -> None:
                team.checkpoint()
                done[index] = shares[index] * fraction
                self.on_progress(sum(done))

            own = replace(self, seconds=self.seconds * shares[index], on_progress=on_progress)
            result = tasks[index](own)
            done[index] = shares[index]
            return result

        return team.map(run, range(len(tasks)))
