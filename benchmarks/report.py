"""Showing results: on the terminal as they come, and in the documentation."""

import re
import statistics
from dataclasses import dataclass, field
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "performance.md"


@dataclass
class Table:
    title: str
    columns: list
    rows: list = field(default_factory=list)
    chart: dict | None = None

    def add(self, *cells):
        self.rows.append(cells)
        print(f"{self.title}: {' | '.join(cells)}", flush=True)

    def markdown(self):
        lines = [self.columns, ["---"] * len(self.columns), *self.rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def seconds(value, result=()):
    if value is None:
        return ""
    unit, factor = ("s", 1) if value >= 1 else ("ms", 1e3) if value >= 1e-3 else ("µs", 1e6)
    return f"{'> ' * ('stopped' in result)}{float(f'{value * factor:.3g}'):g} {unit}"


def ratio(value, result=()):
    if value is None:
        return ""
    return f"{'> ' * ('stopped' in result)}{value:,.{int(value < 20)}f}x"


def geometric_mean(values):
    return statistics.geometric_mean(values) if values else None


def write_to_docs(table):
    """Replace what stands between the page's two comments that name the table."""
    marker = f"<!-- {table.title} -->\n"
    pattern = re.compile(f"{re.escape(marker)}.*?{re.escape(marker)}", re.DOTALL)
    text, count = pattern.subn(lambda _: marker + table.markdown() + marker, PAGE.read_text())
    assert count == 1, f"{PAGE.name} has no place for {table.title}"
    PAGE.write_text(text)
    if table.chart:
        _draw(table.chart, PAGE.with_name("fit-speed.svg"))


def _draw(speed_ups, path):
    import matplotlib
    from matplotlib.figure import Figure

    labels = sorted(speed_ups, key=speed_ups.get)
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(labels, [speed_ups[label] - 1 for label in labels], left=1, color="#2f6fad")
    axes.bar_label(bars, [ratio(speed_ups[label]) for label in labels], padding=3)
    axes.set(xscale="log", xlabel="Times faster than the fastest peer", title="Kernel fits")
    axes.set_xticks(ticks := [1, 2, 5, 10, 20, 50], map(str, ticks))
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fixed"}):
        figure.savefig(path, metadata={"Date": None})
