"""Plots of awkward tables name things as their users do, at any width."""

import tracemalloc
from itertools import combinations
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.font_manager import fontManager

from service.jobs.upload import plan_upload
from service.plots.canvas import STYLE
from service.plots.drawing import draw, paint
from service.plots.fonts import choose_fonts
from service.plots.labels import distinct_labels, text_width
from service.training.resources import Resources
from service.training.spec import TrainingSpec
from service.training.train import train
from tests.programs import unavailable
from tests.service.learning import Learnt, as_file, lines

RANDOM = np.random.default_rng(0)
WIDTHS = pytest.mark.parametrize("width", [300, 720])


def written(artifact, kind="decision", width=720):
    svg = ElementTree.fromstring(draw(artifact, kind, "svg", width))
    return [text.text for text in svg.iter("{http://www.w3.org/2000/svg}text")]


def laid_out(artifact, kind, width):
    with matplotlib.rc_context(STYLE):
        figure = paint(artifact, kind, width)
        figure.draw_without_rendering()
    return figure


def classifier(names, header="x,y,label"):
    groups = np.arange(8 * len(names)) % len(names)
    x, y = (np.array([groups % 6, groups // 6]) + RANDOM.normal(0, 0.3, (2, len(groups)))).round(2)
    table = lines(header, x, y, np.array(names)[groups])
    return Learnt(table, header.split(",")[-1], evaluate=True).artifact


@pytest.mark.parametrize(
    ("offset", "slope", "tick"), [(0, 200_000, "1,000,000"), (52.5, 0.001, "52.504")]
)
def test_numbers_are_written_in_full_under_the_targets_name(offset, slope, tick):
    size = np.linspace(0, 10, 40)
    artifact = Learnt(lines("size,price", size, offset + slope * size), "price").artifact
    assert {"price by size", "price", tick} <= set(written(artifact))


def test_dates_and_times_are_written_as_such():
    moments = np.datetime64("2024-03-01T00:00") + np.arange(0, 4000, 50).astype("m8[m]")
    load = np.sin(np.arange(80) / 5).round(3)
    artifact = Learnt(lines("when,load", moments, load), "load").artifact
    assert artifact.model.n_features > 1  # the hour of the day is encoded too
    assert {"load by when", "02 Mar", "2024"} <= set(written(artifact))
    times = [f"{hour}:30" for hour in np.arange(80) % 24]
    assert "12:00" in written(Learnt(lines("at,load", times, load), "load").artifact)


@WIDTHS
@pytest.mark.parametrize("kind", ["decision", "confusion", "convergence"])
def test_long_names_stay_distinct_and_inside_the_picture(kind, width):
    ends = ["late", "damaged", "missing"]
    artifact = classifier([f"Customer complaint about delivery - {end}" for end in ends])
    text = " ".join(written(artifact, kind, width))
    assert all(end in text for end in ends)
    figure = laid_out(artifact, kind, width)
    for part in [*figure.axes, *figure.legends, *figure.texts]:
        assert all(figure.bbox.padded(1).contains(*at) for at in part.get_tightbbox().corners())


@given(st.lists(st.text("ab東 \0", max_size=40), unique=True, max_size=8), st.integers(10, 30))
def test_shortened_names_differ_and_fit(names, room):
    labels = distinct_labels(names, room)
    assert len(set(labels)) == len(names)
    assert all(text_width(label) <= room + len(" (8)") for label in labels)


@WIDTHS
@pytest.mark.parametrize("n_classes", [15, 45])
def test_many_classes_have_their_own_marks_and_their_counts(n_classes, width):
    artifact = classifier([f"kind {at}" for at in range(n_classes)])
    (legend,) = laid_out(artifact, "decision", width).legends
    marks = [(mark.get_color(), mark.get_marker()) for mark in legend.legend_handles]
    assert len(set(marks)) == len(marks) == min(n_classes, 31)

    (axes,) = laid_out(artifact, "confusion", width).axes
    shown = [artifact.classes.index(tick.get_text()) for tick in axes.get_yticklabels()]
    counts = np.array(artifact.notes.metrics["confusion_matrix"])[np.ix_(shown, shown)]
    assert [int(text.get_text()) for text in axes.texts] == counts[counts > 0].tolist()
    boxes = [tick.get_window_extent() for tick in axes.get_xticklabels()]
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.filterwarnings("ignore:Glyph")
def test_japanese_is_text_in_svg_and_finds_a_font_for_png(monkeypatch):
    artifact = classifier(["東京", "大阪"], "温度,湿度,都市")
    assert {"東京", "大阪", "温度"} <= set(written(artifact))
    if not choose_fonts(paint(artifact, "decision", 720)):
        unavailable("needs a Japanese font, such as Debian's fonts-droid-fallback")
    with_font = draw(artifact, "decision", "png")
    own = [font for font in fontManager.ttflist if font.name.startswith(("DejaVu", "Last"))]
    monkeypatch.setattr(fontManager, "ttflist", own)
    assert not choose_fonts(paint(artifact, "decision", 720))
    assert draw(artifact, "decision", "png") != with_font


@pytest.mark.parametrize("labels", [(1, -1), (0.5, 2.5)])
def test_memory_follows_the_stored_values_of_a_wide_model(labels):
    def peak(width):
        rows = [f"{labels[at % 2]} {1 + at % 2}:1 {3 + at}:0.5 {width}:{at}" for at in range(20)]
        spec = TrainingSpec(name="wide", kernel="linear", evaluate=False)
        artifact, _ = train(
            plan_upload(spec, as_file("\n".join(rows)), "file"), Resources(threads=1)
        )
        artifact.model.warm_up()
        tracemalloc.start()
        assert "too large" not in " ".join(written(artifact))
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # A single dense row of the wider one takes 72 MB.
    narrow = peak(1000)
    assert peak(9_000_000) < narrow + 20e6
