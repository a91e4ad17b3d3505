"""The bar that `verbose` shows."""

from collections.abc import Iterator
from contextlib import contextmanager

from svm_engine.solvers.context import Progress, ProgressCallback


@contextmanager
def progress_bar(
    title: str, callback: ProgressCallback | None, verbose: int
) -> Iterator[ProgressCallback | None]:
    """A callback that draws the bar if `verbose`, and passes reports on to `callback`."""
    if not verbose:
        yield callback
        return
    from rich import progress as bars

    columns = (
        *bars.Progress.get_default_columns()[:3],
        bars.TextColumn("gap {task.fields[gap]:.2g}"),
    )
    with bars.Progress(*columns, bars.TimeElapsedColumn()) as bar:
        task = bar.add_task(title, total=1.0, gap=float("inf"))

        def show(progress: Progress) -> None:
            bar.update(task, completed=progress.fraction, gap=progress.gap)
            if callback:
                callback(progress)

        yield show
