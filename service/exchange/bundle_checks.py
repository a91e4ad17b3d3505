"""What a bundle must hold to be a model.

Compiled scoring checks no bounds, so every array of a bundle is checked before it is used.
"""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    Discriminator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    StrictStr,
    Tag,
    model_validator,
)

from service.features.encoder import Feature, feature_class
from service.features.steps import MOST_STEPS, Operation
from service.formats.dataset import check_width
from service.json_bytes import json_bytes
from service.models.artifact import Source, Task
from service.models.notes import MOST_SAMPLE_ROWS, Notes, TrainingSample
from service.models.scikit_learn import Calibration
from service.schema.exact import ExactSchema
from service.schema.schema import Schema
from service.settings import limits
from svm_engine.multiclass import REST, class_pairs


def _require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} does not fit the model")


def _as(dtype: Any) -> BeforeValidator:
    def convert(array: Any) -> Any:
        if not (isinstance(array, np.ndarray) and np.can_cast(array.dtype, dtype)):
            raise ValueError(f"should be an array of {np.dtype(dtype)}")
        if not np.isfinite(array).all():
            raise ValueError("should be finite")
        return np.ascontiguousarray(array, dtype)

    return BeforeValidator(convert)


_Floats = Annotated[Any, _as(np.float64)]
_Integers = Annotated[Any, _as(np.int64)]
_Count = Annotated[int, Field(ge=0, lt=2**40)]
_Positive = Annotated[float, Field(gt=0)]
_Label = Annotated[StrictInt, Field(gt=-(2**63), lt=2**63)] | StrictFloat


def _are_below(indices: Any, end: float) -> bool:
    return bool(((indices >= 0) & (indices < end)).all())


class _Part(BaseModel, extra="forbid", allow_inf_nan=False):
    pass


class _Sparse(_Part):
    data: _Floats
    indices: _Integers
    indptr: _Integers
    shape: tuple[_Count, _Count]

    @model_validator(mode="after")
    def _is_canonical(self) -> Self:
        starts, (n_rows, width) = self.indptr, self.shape
        _require(starts.shape == (n_rows + 1,) and starts[0] == 0, "indptr")
        _require(self.data.shape == self.indices.shape == (starts[-1],), "data")
        _require(_are_below(starts, len(self.data) + 1) and (np.diff(starts) >= 0).all(), "indptr")
        falls = np.flatnonzero(np.diff(self.indices) <= 0) + 1
        _require(_are_below(self.indices, width) and np.isin(falls, starts).all(), "indices")
        return self


_Matrix = Annotated[_Sparse | _Floats, Field(union_mode="left_to_right")]


class _Kernel(_Part):
    type: Literal["linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed"]
    gamma: float = Field(ge=0)
    degree: int = Field(ge=0, le=100)
    coef0: float


class _Model(_Part):
    kernel: _Kernel
    support: _Integers
    support_vectors: _Matrix
    coefficients: _Sparse
    intercepts: _Floats
    squared_norms: _Floats
    n_features: int = Field(ge=1)
    tol: _Positive
    pairs: _Integers | None
    sigmoids: _Floats | None
    preferences: _Floats | None = None
    break_ties: StrictBool = False
    calibration: Calibration | None = None

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        check_width(self.n_features)
        n_functions, n = self.coefficients.shape
        is_precomputed = self.kernel.type == "precomputed"
        _require(self.support.shape == (n,), "support")
        _require(_are_below(self.support, self.n_features if is_precomputed else np.inf), "support")
        width = 0 if is_precomputed else self.n_features
        _require(self.support_vectors.shape == (n, width), "support_vectors")
        _require(self.intercepts.shape == self.squared_norms.shape == (n_functions,), "intercepts")
        _require(n_functions == (1 if self.pairs is None else len(self.pairs)), "pairs")
        return self


def _kind_of_schema(schema: Any) -> str:
    return "exact" if "is_exact" in getattr(schema, "__dict__", schema) else "learnt"


class _Encoder(_Part):
    # BaseModel has an attribute named schema.
    table: Annotated[Schema, Tag("learnt")] | Annotated[ExactSchema, Tag("exact")] = Field(
        alias="schema", discriminator=Discriminator(_kind_of_schema)
    )
    features: list[Annotated[Feature, Field(discriminator="encoding")]]
    gaps: list[_Count]

    @model_validator(mode="after")
    def _fits_the_columns(self) -> Self:
        classes = [feature_class(column.kind) for column in self.table.columns]
        _require(len(classes) == len(self.features), "features")
        _require(all(map(isinstance, self.features, classes, strict=True)), "features")
        _require(all(at < len(classes) for at in self.gaps), "gaps")
        for column, feature in zip(self.table.columns, self.features, strict=True):
            _require(getattr(column, "length", feature.width) == feature.width, "features")
            _require(column.kind.startswith("date") or not getattr(feature, "cycles", ()), "cycles")
        return self

    @property
    def width(self) -> int:
        return sum(feature.width for feature in self.features) + len(self.gaps)


class _Maps(_Part):
    features: _Integers
    knots: _Floats
    values: _Floats

    def fits(self, width: int) -> bool:
        return _are_below(self.features, width)

    @model_validator(mode="after")
    def _can_be_interpolated(self) -> Self:
        shape, n_maps = self.knots.shape, len(np.unique(self.features))
        _require(len(shape) == 2 and shape[1] > 1 and self.values.shape == shape, "knots")
        _require(self.features.shape == (n_maps,) == shape[:1], "features")
        with np.errstate(over="ignore"):
            widths, rises = np.diff(self.knots), np.diff(self.values)
        _require(np.isfinite(widths).all() and (widths >= 0).all(), "knots")
        _require(np.isfinite(rises).all(), "values")
        return self


class _Step(_Part):
    inputs: _Integers
    weights: _Matrix
    offset: _Floats
    scale: _Floats
    operation: Operation

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        inputs, offset = self.inputs, self.offset
        _require(inputs.ndim == 1 and len(inputs) and (np.diff(inputs) > 0).all(), "inputs")
        _require(offset.ndim == 1 and len(offset) and offset.shape == self.scale.shape, "offset")
        _require(self.weights.shape == (len(inputs), len(offset)), "weights")
        _require(self.scale.all(), "scale")
        return self


class _Scaling(_Part):
    offset: _Floats = None
    scale: _Floats = None
    width: Annotated[int, Field(ge=1)] | None = None
    maps: _Maps | None = None
    steps: list[_Step] = Field([], max_length=MOST_STEPS)

    @property
    def n_inputs(self) -> int:
        return self.width or len(self.offset)

    @property
    def n_outputs(self) -> int:
        return len(self.steps[-1].offset) if self.steps else self.n_inputs

    @model_validator(mode="after")
    def _widths_agree(self) -> Self:
        check_width(width := self.n_inputs)
        if self.width is None:
            _require(np.shape(self.offset) == np.shape(self.scale) == (width,), "offset")
            _require(np.all(self.scale), "scale")
        _require(not self.maps or self.maps.fits(width), "maps")
        for step in self.steps:
            _require(_are_below(step.inputs, width), "a step")
            width += len(step.offset)
        return self


class _Sample(TrainingSample):
    rows: _Integers
    X: _Matrix


class _Notes(Notes):
    support_rows: _Integers
    sample: _Sample | None = None


class CheckedBundle(_Part):
    format_version: Literal[3]
    task: Task
    model: _Model
    classes: list[StrictStr] | list[StrictBool] | list[_Label] | None
    encoder: _Encoder | None
    scaling: _Scaling
    target_scaling: _Scaling | None
    index_base: Literal[0, 1] | None
    notes: _Notes
    source: Source | None = None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        model, notes, target = self.model, self.notes, self.target_scaling
        json_bytes([self.classes, notes.settings, notes.metrics])  # raises if replies could not
        _require(self.scaling.n_outputs == model.n_features, "scaling")
        if target or self.task == "regression":
            _require(target and target.n_inputs == 1 and not target.steps, "target_scaling")
        is_classifier = self.task == "classification"
        _require(is_classifier == (self.classes is not None) == (model.pairs is not None), "task")
        if self.classes is not None:
            _require(2 <= len(self.classes) <= limits().max_classes, "classes")
            strategy = "ovr" if (np.asarray(model.pairs) == REST).any() else "ovo"
            expected = class_pairs(len(self.classes), 2**40, strategy)
            _require(np.array_equal(np.asarray(model.pairs), expected), "pairs")
        self._check_probabilities()
        if self.encoder:
            _require(self.encoder.width == self.scaling.n_inputs, "encoder")
        _require(notes.support_rows.shape == model.support.shape, "support_rows")
        self._check_targets(notes.support_targets, len(model.support))
        if sample := notes.sample:
            n_rows = len(sample.rows)
            _require(sample.rows.ndim == 1 and 0 < n_rows <= MOST_SAMPLE_ROWS, "sample")
            _require(sample.X.shape == (n_rows, self.scaling.n_inputs), "sample")
            if sample.y is not None or self.source is None:  # a published one has no targets
                self._check_targets(sample.y, n_rows)
        return self

    def _check_probabilities(self) -> None:
        model, n_classes = self.model, len(self.classes or ())
        if model.sigmoids is not None:
            count = n_classes if model.calibration == "per_class" else len(model.intercepts)
            _require(n_classes and model.sigmoids.shape == (count, 2), "sigmoids")
        if "calibration" in model.model_fields_set:
            _require((model.calibration is None) == (model.sigmoids is None), "calibration")
            _require(model.calibration != "per_class" or n_classes > 2, "calibration")
            is_pairwise = (np.asarray(model.pairs) != REST).all()
            _require(model.calibration != "libsvm" or is_pairwise, "calibration")
        if model.preferences is not None:
            _require(model.preferences.shape == (n_classes,), "preferences")
            _require(model.sigmoids is not None and (model.preferences >= 0).all(), "preferences")

    def _check_targets(self, y: Any, n_rows: int) -> None:
        if y is not None or self.classes:
            _require(isinstance(y, np.ndarray) and y.shape == (n_rows,), "a list of targets")
            _require(np.isfinite(y).all(), "a list of targets")
        if self.classes:
            _require(y.dtype.kind == "i" and _are_below(y, len(self.classes)), "a list of targets")
