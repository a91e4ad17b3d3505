"""Writing LIBSVM's model file, and svm-scale's range file."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from service.exchange.libsvm_limits import check_exportable, refusal
from service.features.scaling import Scaling
from service.models.artifact import Artifact
from svm_engine.arrays import FloatArray, IndexArray, to_dense
from svm_engine.multiclass import libsvm_layout

# Ours, and LIBSVM's name with the parameters that its file lists.
KERNELS = {
    "linear": ("linear", ()),
    "poly": ("polynomial", ("degree", "gamma", "coef0")),
    "rbf": ("rbf", ("gamma",)),
    "sigmoid": ("sigmoid", ("gamma", "coef0")),
}

Header = dict[str, Sequence[object]]


def export_libsvm(artifact: Artifact) -> tuple[str, str | None]:
    """The model's text, and the range file's if the features are scaled."""
    check_exportable(artifact)
    model = artifact.model
    first_index = 1 if artifact.index_base is None else artifact.index_base
    kernel_name, parameters = KERNELS[artifact.kernel.type]
    kind = {"classification": "c_svc", "regression": "epsilon_svr", "novelty": "one_class"}
    header: Header = {"svm_type": [kind[artifact.task]], "kernel_type": [kernel_name]}
    header |= {name: [getattr(artifact.kernel, name)] for name in parameters}
    header |= {
        "nr_class": [len(artifact.classes) if artifact.classes else 2],
        "total_sv": [len(model.support)],
    }
    intercepts, order = model.intercepts, np.arange(len(model.support))
    if artifact.classes:
        by_class, coefficients, order = _describe_classes(artifact)
    else:
        by_class, coefficients = {}, to_dense(model.coefficients)
    if target := artifact.target_scaling:  # so that svm-predict answers in the target's units
        coefficients, intercepts = coefficients * target.scale, target.undo(intercepts)
    header |= {"rho": (-intercepts).tolist()} | by_class

    lines = [" ".join(map(str, [name, *values])) for name, values in header.items()] + ["SV"]
    vectors = sparse.csr_array(model.support_vectors)
    for vector in order.tolist():
        stored = slice(vectors.indptr[vector], vectors.indptr[vector + 1])
        indices, values = (vectors.indices[stored] + first_index).tolist(), vectors.data[stored]
        cells = map("{}:{}".format, indices, values.tolist(), strict=True)
        lines.append(" ".join([*map(str, coefficients[:, vector].tolist()), *cells]))
    return "\n".join(lines) + "\n", _range_file(artifact, first_index)


def _describe_classes(artifact: Artifact) -> tuple[Header, FloatArray, IndexArray]:
    """The header's lines, the coefficients, and the order of the support vectors."""
    model, classes, own = artifact.model, artifact.classes or [], artifact.notes.support_targets
    assert model.pairs is not None
    assert own is not None
    if len(classes) == 2:  # LIBSVM lists the positive class first
        coefficients, labels, own = to_dense(model.coefficients), classes[::-1], 1 - own
    else:
        coefficients, labels = libsvm_layout(model.coefficients, model.pairs, own), classes
    header: Header = {"label": [int(label) for label in labels]}
    if model.sigmoids is not None:
        header["probA"], header["probB"] = (-model.sigmoids).T.tolist()
    header["nr_sv"] = np.bincount(own, minlength=len(classes)).tolist()
    return header, coefficients, np.argsort(own, kind="stable")


def _range_file(artifact: Artifact, first_index: int) -> str | None:
    """svm-scale maps each range to [-1, 1], and lets other values fall outside."""
    width = len(artifact.column_names)  # without the marks of gaps, which no support vector has
    scaling = Scaling(artifact.scaling.offset[:width], artifact.scaling.scale[:width])
    if scaling.is_identity:
        return None
    if first_index == 0:
        raise refusal("svm-scale needs indices from 1, and these start at 0")
    lows = (scaling.offset - scaling.scale).tolist()
    highs = (scaling.offset + scaling.scale).tolist()
    ranges = map("{} {} {}\n".format, range(1, len(lows) + 1), lows, highs, strict=True)
    return "x\n-1 1\n" + "".join(ranges)
