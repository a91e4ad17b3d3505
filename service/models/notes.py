"""What a model keeps that prediction does not need: settings, results and some training rows."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field, JsonValue, SkipValidation, model_validator

from service.models.lineage import DataOrigin
from service.schema.quantities import Separators
from svm_engine.arrays import IndexArray, RealArray

MOST_ERRORS = 5000
MOST_SAMPLE_ROWS = 2000
_Count = Annotated[int, Field(ge=0, lt=2**40)]


class _Part(BaseModel, extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True):
    pass


class TrainingSample(_Part):
    rows: SkipValidation[IndexArray]  # their numbers in the training data
    X: Any  # encoded but not scaled, as `matrix_to_plain` gives it
    y: SkipValidation[RealArray | None]


class Curve(_Part):
    """The KKT gap of one decision function, as the solver went."""

    function: _Count
    steps: list[_Count]
    gaps: list[float]


class Tuning(_Part):
    metric: str
    n_rows: int
    complete: bool
    best: dict[str, float | None] | None
    table: list[dict[str, float | None]]


class HeldOutErrors(_Part):
    """A regression's predictions for rows that it had not seen, and the truth less each."""

    predictions: list[float] = Field(min_length=1, max_length=MOST_ERRORS)
    errors: list[float]

    @model_validator(mode="after")
    def _are_pairs(self) -> Self:
        if len(self.predictions) != len(self.errors):
            raise ValueError("each prediction should have an error")
        return self


class TargetSpelling(_Part):
    """How the training file wrote a regression's target, as its `NumberColumn` says."""

    separators: Separators
    unit: str


class Notes(_Part):
    """What is None is not known, as for an imported LIBSVM model."""

    algorithm: Literal["svm", "perceptron"] = "svm"
    settings: dict[str, JsonValue] = {}
    scale: str
    n_rows: _Count | None = None
    left_out: dict[str, str] = {}
    kkt_gap: float | None = None
    objective: list[float] | None = None
    metrics: dict[str, JsonValue] | None = None
    tuning: Tuning | None = None
    convergence: list[Curve] | None = None
    support_rows: SkipValidation[IndexArray]
    support_targets: SkipValidation[RealArray | None]
    sample: TrainingSample | None = None
    importance: dict[str, float] | None = None
    positive: Literal[0, 1] | None = None  # the class of interest, if there are two
    threshold: float | None = None  # the probability from which it is predicted
    warnings: list[str] = []
    data: DataOrigin | None = None
    request: dict[str, JsonValue] | None = None
    tags: dict[str, str] = {}
    target_spelling: TargetSpelling | None = None
    # The commonest label of a novelty model's target.
    usual_label: bool | int | float | str | None = None
    held_out: HeldOutErrors | None = None
    # How many training rows share a row's group, on average. They count as one for drift.
    rows_per_group: float = Field(default=1.0, ge=1)
