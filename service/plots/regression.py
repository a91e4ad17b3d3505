"""A regressor's fit, with its epsilon tube."""

import numpy as np
from matplotlib.axes import Axes

from service.models.artifact import Artifact
from service.plots.canvas import INK, caption, colour, legend
from service.plots.sample import Sample
from service.plots.scales import Scale, in_digits, padded_range, set_scales, target_name
from service.plots.spaces import in_own_units
from svm_engine.arrays import FloatArray, Matrix


def draw_fit(axes: Axes, artifact: Artifact) -> None:
    sample, target = Sample.of(artifact), target_name(artifact, "target")
    space = in_own_units(artifact, sample)
    if space and len(space.scales) == 1:
        x, across = space.points[:, 0], space.scales[0]
        line_x = padded_range(x, 1000)
        line_y = _predict(artifact, space.lift(line_x[:, None]))
        title, line_name = f"{target} by {across.name}", "prediction"
    else:
        x, across = _predict(artifact, sample.scaled), Scale(f"predicted {target}")
        line_x = line_y = padded_range(x, 2)
        title, line_name = f"True and predicted {target}", "exactly right"
    epsilon = _epsilon(artifact)
    band = line_y - epsilon, line_y + epsilon
    tube = axes.fill_between(line_x, band[0], band[1], color=colour(1), alpha=0.3, linewidth=0)
    dots = axes.scatter(x, sample.y, sample.dot_size(axes), colour(0), linewidths=0)
    rings = sample.ring_support_vectors(axes, x, np.asarray(sample.y))
    (line,) = axes.plot(line_x, line_y, color=INK, linewidth=1.3)
    set_scales(axes, across, Scale(target))
    tube_name = f"tube of ±{in_digits(epsilon, 3)}"
    legend(axes, [(dots, "training row"), rings, (line, line_name), (tube, tube_name)])
    note = "The model learnt from these, so new rows will fit less closely."
    caption(axes, title, f"{sample.describe(artifact)} {note}")


def _predict(artifact: Artifact, scaled: Matrix) -> FloatArray:
    assert artifact.target_scaling is not None
    return artifact.target_scaling.undo(artifact.model.scores(scaled)[:, 0])


def _epsilon(artifact: Artifact) -> float:
    """The nu form finds its own, and its nearest support vectors lie on the tube's edge."""
    settings, targets = artifact.notes.settings, artifact.notes.support_targets
    if isinstance(given := settings.get("epsilon"), int | float) and "nu" not in settings:
        return given
    if targets is None or len(targets) == 0:
        return 0.0
    return float(np.abs(targets - _predict(artifact, artifact.model.support_vectors)).min())
