"""What a training run may use, and whom it reports to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from service.training.batches import Spread, score_here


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

    def part(self, start: float, end: float) -> "Resources":
        """For the stretch of the work between these two shares of it."""
        return replace(
            self,
            seconds=self.seconds * (end - start),
            on_progress=lambda fraction: self.on_progress(start + fraction * (end - start)),
        )
