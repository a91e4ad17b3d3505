"""Reading LIBSVM's model file, and svm-scale's range file."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from service.errors import field_error, shown
from service.exchange.libsvm_export import KERNELS
from service.exchange.refusal import cannot_import
from service.features.scaling import Scaling
from service.features.steps import Step, take_columns
from service.formats.dataset import check_width, stored_by_values
from service.formats.libsvm import LibsvmRows, read_libsvm
from service.models.artifact import VERY_WIDE, Artifact, Task
from service.models.notes import Notes
from service.settings import limits
from svm_engine.arrays import FloatArray, IndexArray, Matrix
from svm_engine.kernels.kernel import Kernel
from svm_engine.model import Model
from svm_engine.multiclass import class_pairs, from_libsvm_layout

_TASKS: dict[str, Task] = {
    "c_svc": "classification",
    "nu_svc": "classification",
    "epsilon_svr": "regression",
    "nu_svr": "regression",
    "one_class": "novelty",
}
# svm-scale drops a feature that its range file lacks. Dividing by this leaves as little of it.
_DROPPED = 1e300
_LARGEST = 1e150
_SCORES_AT_ONCE = 2**22


class _Header:
    def __init__(self, lines: list[str]) -> None:
        self._words = {words[0]: words[1:] for words in map(str.split, lines) if words}

    def __contains__(self, name: str) -> bool:
        return name in self._words

    def choice(self, name: str, options: dict[str, Any]) -> Any:
        if (word := " ".join(self._words.get(name, []))) not in options:
            raise cannot_import(f"{name} should be one of {', '.join(options)}, not {shown(word)}")
        return options[word]

    def numbers(self, name: str, count: int) -> FloatArray:
        return _numbers(self._words.get(name, []), count, f"the line {name!r}")

    def integers(self, name: str, count: int, low: int, high: int) -> IndexArray:
        values = self.numbers(name, count)
        if not ((values == np.rint(values)) & (values >= low) & (values <= high)).all():
            raise cannot_import(f"{name} should hold whole numbers from {low:,} to {high:,}")
        return values.astype(np.int64)


def _numbers(words: list[str], count: int, place: str) -> FloatArray:
    try:
        values = np.array(words, np.float64)
    except ValueError:
        values = np.array([np.nan])
    if len(values) != count or not (np.abs(values) < _LARGEST).all():
        raise cannot_import(f"{place} should hold {count} finite numbers, not {shown(words)}")
    return values


def import_libsvm(text: str, range_text: str | None, n_features: int | None) -> Artifact:
    lines = [line.strip() for line in text.rstrip().splitlines()]
    if "SV" not in lines:
        raise cannot_import("the file has no line 'SV', which comes before the support vectors")
    first = lines.index("SV") + 1
    header = _Header(lines[: first - 1])
    task = header.choice("svm_type", _TASKS)
    n_support = header.integers("total_sv", 1, 0, 2**31).item()
    if len(lines) - first != n_support:
        raise cannot_import(f"total_sv is {n_support}, but {len(lines) - first} lines follow 'SV'")
    most_classes = limits().max_classes if task == "classification" else 2
    n_classes = header.integers("nr_class", 1, 2, most_classes).item()
    layout, rows = _read_vectors(lines, first, n_classes - 1)

    if range_text is not None and not range_text.strip():
        raise cannot_import("the range file is empty")
    ranges, target_scaling = _read_ranges(range_text or "", task)
    base = rows.apparent_base
    width = max(rows.X.shape[1] - base, max(ranges or [0]) + 1 - base, 1)
    if n_features is not None and n_features < width:
        raise field_error("n_features", f"the model's files already use {width} features.")
    check_width(width := n_features or width)
    scaling, vectors = _scaling_and_vectors(ranges, base, rows.aligned(base, width)[0])

    n_functions = n_classes * (n_classes - 1) // 2
    model = Model(
        kernel=_read_kernel(header),
        support=np.arange(n_support),
        support_vectors=stored_by_values(vectors),
        coefficients=sparse.csr_array(layout),
        intercepts=-header.numbers("rho", n_functions),
        squared_norms=np.zeros(n_functions),
        n_features=vectors.shape[1],
        tol=1e-3,
    )
    classes = own = None
    if task == "classification":
        model, classes, own = _with_classes(model, header, layout)
    model = replace(model, squared_norms=squared_norms(model))
    scale = "none" if ranges is None else "range file"
    # The file tells nothing of the training data, so support vectors go by their own order.
    notes = Notes(scale=scale, support_rows=model.support, support_targets=own)
    return Artifact(task, model, classes, None, scaling, target_scaling, base, notes)


def _read_kernel(header: _Header) -> Kernel:
    name = header.choice("kernel_type", {theirs: ours for ours, (theirs, _) in KERNELS.items()})
    parameters: dict[str, Any] = {key: header.numbers(key, 1).item() for key in KERNELS[name][1]}
    if "degree" in parameters:
        parameters["degree"] = header.integers("degree", 1, 0, 100).item()
    if parameters.get("gamma", 0) < 0:
        raise cannot_import("gamma is negative")
    return Kernel(name, **parameters)


def _read_vectors(lines: list[str], first: int, n_each: int) -> tuple[FloatArray, LibsvmRows]:
    if first == len(lines):
        return np.empty((n_each, 0)), LibsvmRows(sparse.csr_array((0, 1)), np.empty(0))
    coefficients, rows = [], [""] * first  # blank lines keep the numbers in messages right
    for number, line in enumerate(lines[first:], first + 1):
        words = line.split(maxsplit=n_each)
        coefficients.append(_numbers(words[:n_each], n_each, f"the start of line {number}"))
        rows.append(" ".join(["0", *words[n_each:]]))
    vectors = read_libsvm(io.BytesIO("\n".join(rows).encode()))
    if (np.abs(vectors.X.data) >= _LARGEST).any():
        raise cannot_import("a support vector holds a value that is too large")
    return np.array(coefficients).T, vectors


def _with_classes(
    model: Model, header: _Header, layout: FloatArray
) -> tuple[Model, list[int], IndexArray]:
    """Classes keep the file's order, since that decides a tied vote."""
    n_classes, n_support = len(layout) + 1, layout.shape[1]
    classes = header.integers("label", n_classes, -(2**31), 2**31).tolist()
    counts = header.integers("nr_sv", n_classes, 0, n_support)
    if counts.sum() != n_support or len(set(classes)) < n_classes:
        raise cannot_import("nr_sv should add up to total_sv, and the labels should differ")
    own, pairs = np.repeat(np.arange(n_classes), counts), class_pairs(n_classes, 2**40, "ovo")
    if n_classes == 2:  # LIBSVM lists the positive class first
        classes, own = classes[::-1], 1 - own
    else:
        model = replace(model, coefficients=from_libsvm_layout(layout, pairs, own))
    if "probA" in header:
        parts = [header.numbers(name, len(pairs)) for name in ("probA", "probB")]
        model = replace(model, sigmoids=-np.column_stack(parts))
    return replace(model, pairs=pairs), classes, own


def squared_norms(model: Model) -> FloatArray:
    """|w|**2 is the sum of each coefficient times its own vector's score, without b."""
    exact, norms = replace(model, tol=0.0), np.zeros(len(model.intercepts))
    by_vector, step = sparse.csr_array(model.coefficients.T), 1 + _SCORES_AT_ONCE // len(norms)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(model.support), step):
            scores = exact.scores(model.support_vectors[start : start + step]) - model.intercepts
            norms += by_vector[start : start + step].multiply(scores).sum(axis=0)
    if not np.isfinite(norms).all():
        raise cannot_import("its scores overflow")
    return norms


Ranges = dict[int, tuple[float, float]]  # each index's offset and scale


def _read_ranges(text: str, task: Task) -> tuple[Ranges | None, Scaling | None]:
    lines = [words for words in map(str.split, text.splitlines()) if words]
    target = Scaling.identity(1) if task == "regression" else None
    if lines[:1] == [["y"]] and len(lines) >= 3:
        if target is None:
            raise cannot_import("the range file scales the target, but the model is no regressor")
        ends = (_numbers(words, 2, "each line after 'y'") for words in lines[1:3])
        target, lines = Scaling(*np.array([_affine(*ends)]).T.copy()), lines[3:]
    if not lines:
        return None, target
    if lines[0] != ["x"] or len(lines) < 2:
        raise cannot_import("the range file should start with 'x' or 'y', as svm-scale -s writes")
    scaled, ranges = _numbers(lines[1], 2, "the line after 'x'"), {}
    for words in lines[2:]:
        numbers = _numbers(words, 3, "each range")
        if numbers[0] < 1 or not numbers[0].is_integer():
            raise cannot_import(f"the range file has the index {shown(words[0])}")
        if numbers[1] != numbers[2]:
            ranges[int(numbers[0])] = _affine(scaled, numbers[1:])
    return ranges, target


def _affine(scaled: FloatArray, own: FloatArray) -> tuple[float, float]:
    """The offset and scale that map the range `own` onto the range `scaled`."""
    (lower, upper), (low, high) = scaled.tolist(), own.tolist()
    if not (upper > lower and 1 / _LARGEST < (scale := (high - low) / (upper - lower)) < _LARGEST):
        raise cannot_import("each range should go from low to high")
    return low - lower * scale, scale


def _scaling_and_vectors(
    ranges: Ranges | None, base: int, vectors: Matrix
) -> tuple[Scaling, Matrix]:
    """A very wide model keeps only the features that its files name."""
    width = vectors.shape[1]
    if ranges is None:
        return Scaling.identity(width), vectors
    named = np.array(list(ranges), np.int64) - base
    is_wide = width > VERY_WIDE
    kept = np.union1d(np.append(named, 0), vectors.nonzero()[1]) if is_wide else np.arange(width)
    offset, scale = np.zeros(len(kept)), np.full(len(kept), _DROPPED)
    places = np.searchsorted(kept, named)
    offset[places], scale[places] = np.reshape(list(ranges.values()), (-1, 2)).T
    if not is_wide:
        return Scaling(offset, scale), vectors
    step = Step(kept, sparse.eye_array(len(kept), format="csr"), offset, scale)
    return replace(Scaling.identity(width), steps=(step,)), take_columns(vectors, kept)
