"""A regressor's fit, with its epsilon tube."""

import numpy as np
from matplotlib.axes import Axes

from service.models.artifact import Artifact
from service.plots.canvas import INK, caption, colour, legend
from service.plots.sample import Sample, feature_name, padded_range
from svm_engine.arrays import FloatArray, Matrix, to_dense


def draw_fit(axes: Axes, artifact: Artifact) -> None:
    sample = Sample.of(artifact)
    if artifact.model.n_features == 1:
        x = to_dense(sample.X)[:, 0]
        line_x = padded_range(x, 400)
        line_y = _predict(artifact, artifact.scaling.apply(line_x[:, None]))
        axes.set(xlabel=feature_name(artifact, 0), ylabel="target")
        caption(axes, "The fit and its tube", "Rows inside the tube cost nothing")
    else:
        x = _predict(artifact, sample.scaled)
        line_x = line_y = padded_range(x, 2)
        axes.set(xlabel="prediction", ylabel="target")
        caption(
            axes, "Targets against predictions", "Training rows; those in the tube cost nothing"
        )
    epsilon = _epsilon(artifact)
    band = line_y - epsilon, line_y + epsilon
    tube = axes.fill_between(line_x, band[0], band[1], color=colour(1), alpha=0.3, linewidth=0)
    dots = axes.scatter(x, sample.y, sample.dot_size, colour(0), linewidths=0)
    rings = sample.ring_support_vectors(axes, x, np.asarray(sample.y))
    (line,) = axes.plot(line_x, line_y, color=INK, linewidth=1.3)
    legend(axes, [(dots, "training row"), rings, (line, "fit"), (tube, f"ε = {epsilon:.3g}")])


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
