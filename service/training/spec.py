"""The settings of a training request."""

import math
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
    StrictBool,
    StrictFloat,
    StrictInt,
    field_serializer,
    model_validator,
)

from service.errors import field_error
from service.features.scaling import Method
from service.formats.options import ReadOptions
from service.models.lineage import Tags
from service.models.names import Name
from service.schema.selection import Selection


def _refuse_booleans(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


# Numbers may come as text, because form fields and "inf" do.
_NotBoolean = BeforeValidator(_refuse_booleans)
Finite = Annotated[float, Field(allow_inf_nan=False), _NotBoolean]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), _NotBoolean]
NotNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), _NotBoolean]
Share = Annotated[float, Field(gt=0, lt=1), _NotBoolean]
Goal = Annotated[
    dict[Literal["recall", "precision"], Annotated[Positive, Field(le=1)]],
    Field(min_length=1, max_length=1),
]
Label = StrictBool | StrictInt | StrictFloat | str
Gamma = Positive | Literal["scale", "auto"]
Grid = dict[
    Literal["C", "gamma", "epsilon", "nu"], Annotated[list[NotNegative], Field(min_length=1)]
]
Metric = Literal[
    "accuracy",
    "balanced_accuracy",
    "f1_macro",
    "roc_auc",
    "average_precision",
    "log_loss",
    "r2",
    "rmse",
    "mae",
]


class AutoKernel(BaseModel, extra="forbid"):
    """The maps, weights, kernel and settings are chosen from the training rows."""

    type: Literal["auto"]


class LinearKernel(BaseModel, extra="forbid"):
    type: Literal["linear"]


class PolyKernel(BaseModel, extra="forbid"):
    """(gamma * x.z + coef0) ** degree"""

    type: Literal["poly"]
    degree: Annotated[int, Field(ge=1, le=100), _NotBoolean] = 3
    gamma: Gamma = "scale"
    coef0: Finite = 0.0


class RbfKernel(BaseModel, extra="forbid"):
    """exp(-gamma * |x - z|**2), where sigma means gamma = 1 / (2 * sigma**2)"""

    type: Literal["rbf"]
    gamma: Gamma = "scale"
    sigma: Annotated[Positive, Field(gt=1e-150, lt=1e150)] | None = None

    @model_validator(mode="after")
    def _has_one_width(self) -> RbfKernel:
        if self.sigma is not None and "gamma" in self.model_fields_set:
            raise field_error("sigma", "give either sigma or gamma, not both.")
        return self


class SigmoidKernel(BaseModel, extra="forbid"):
    """tanh(gamma * x.z + coef0)"""

    type: Literal["sigmoid"]
    gamma: Gamma = "scale"
    coef0: Finite = 0.0


class LaplacianKernel(BaseModel, extra="forbid"):
    """exp(-gamma * sum|x - z|)"""

    type: Literal["laplacian"]
    gamma: Gamma = "scale"


class PrecomputedKernel(BaseModel, extra="forbid"):
    """Each row of X holds its kernel values with every training row."""

    type: Literal["precomputed"]


KernelSpec = Annotated[
    AutoKernel
    | LinearKernel
    | PolyKernel
    | RbfKernel
    | SigmoidKernel
    | LaplacianKernel
    | PrecomputedKernel,
    Field(discriminator="type"),
]
_KERNELS: dict[str, type[BaseModel]] = {
    "auto": AutoKernel,
    "linear": LinearKernel,
    "poly": PolyKernel,
    "rbf": RbfKernel,
    "sigmoid": SigmoidKernel,
    "laplacian": LaplacianKernel,
    "precomputed": PrecomputedKernel,
}
_KERNEL_PARAMETERS = ("gamma", "sigma", "degree", "coef0")


class TrainingSpec(Selection, ReadOptions):
    """`kernel` may also be a name, and its parameters may stand at the top level."""

    name: Name = Field(description="Training a name again adds a version.")
    task: Literal["auto", "classification", "regression", "novelty"] = "auto"
    algorithm: Literal["svm", "perceptron"] = "svm"
    kernel: KernelSpec = RbfKernel(type="rbf")
    C: Annotated[float, Field(gt=0), _NotBoolean] = Field(
        1.0, description='"inf" is the hard margin.'
    )
    epsilon: NotNegative | None = Field(None, description="In the target's own units.")
    nu: Annotated[Positive, Field(le=1)] | None = Field(None, description="Selects the nu form.")
    tol: Positive = 1e-3
    class_weight: dict[str, NotNegative] | Literal["balanced"] | None = None
    sample_weight: Annotated[list[NotNegative], Field(fail_fast=True)] | None = None
    multiclass: Literal["ovo", "ovr"] = "ovo"
    probability: bool = False
    positive: Label | None = Field(
        None, description="Of two classes, that of interest. By default, the rarer."
    )
    threshold: Share | Goal | None = Field(
        None, description='The probability from which it is predicted, or such as {"recall": 0.8}.'
    )
    max_rows: Annotated[int, Field(ge=100), _NotBoolean] | None = Field(
        None, description="The most rows that the kernel auto is fitted to."
    )
    scale: Method = "auto"
    tune: Grid | bool = Field(False, description='true, or a grid such as {"C": [1, 10]}.')
    metric: Metric | None = Field(None, description="What tuning goes by.")
    evaluate: bool = Field(True, description="Report metrics on held-out rows.")
    compare: bool = Field(False, description="Report other kinds of model on the same rows.")
    trace: bool = Field(False, description="Add the solver's steps to the job's events.")
    seed: Annotated[int, Field(ge=0, lt=2**32), _NotBoolean] = 0
    time_limit: Positive | None = Field(None, description="Seconds.")
    tags: Tags = Field(default_factory=dict)
    data_name: str | None = Field(None, description="By default, the uploaded file's name.")

    @model_validator(mode="before")
    @classmethod
    def _gather_kernel(cls, fields: Any) -> Any:
        """Drop nulls, and move the kernel's name and parameters into one object."""
        if not isinstance(fields, dict):
            return fields
        fields = {name: value for name, value in fields.items() if value is not None}
        outside = {name: fields.pop(name) for name in _KERNEL_PARAMETERS if name in fields}
        if not outside and "kernel" not in fields:
            return fields
        kernel = fields.get("kernel", {})
        kernel = {"type": "rbf"} | (kernel if isinstance(kernel, dict) else {"type": kernel})
        if not isinstance(kernel["type"], str) or kernel["type"] not in _KERNELS:
            raise field_error("kernel", f"should be one of {', '.join(_KERNELS)}.")
        for name in _KERNEL_PARAMETERS:
            if name in outside and name in kernel:
                raise field_error(name, "give it at the top level or in `kernel`, not in both.")
            if name in outside | kernel and name not in _KERNELS[kernel["type"]].model_fields:
                raise field_error(name, f"it does not apply to the {kernel['type']} kernel.")
        return fields | {"kernel": kernel | outside}

    @field_serializer("C", when_used="json")
    def _spell_infinity(self, C: float) -> float | str:
        return "inf" if math.isinf(C) else C

    def to_stored(self) -> dict[str, Any]:
        """Only what the user gave, since it matters whether a setting was given."""
        return self.model_dump(mode="json", exclude_unset=True)
