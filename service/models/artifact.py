"""A trained model with all that serving it needs, and its file format."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import joblib
import numpy as np
from pydantic import BaseModel, Field

from service.errors import UnavailableError
from service.features.encoder import Encoder
from service.features.scaling import Scaling
from service.features.steps import n_filled, origins
from service.formats.dataset import WIDE_COLUMNS
from service.models.notes import Notes
from service.models.scikit_learn import ScikitLearnModel
from service.models.upgrades import FORMAT_VERSION, upgraded
from svm_engine.arrays import IndexArray
from svm_engine.kernels.kernel import Kernel
from svm_engine.model import Model

Task = Literal["classification", "regression", "novelty"]
# With more plain features than this, sizes follow the stored values instead of the width.
VERY_WIDE = 100_000


class Source(BaseModel, extra="forbid"):
    """What a published model was converted from."""

    estimator: str = Field(max_length=100, examples=["sklearn.SVC"])
    steps: list[str] = Field(description="The classes of the pipeline's other steps.")
    scikit_learn: str = Field(max_length=100, description="The version that converted it.")
    has_support_vectors: bool = Field(description="False for LinearSVC and LinearSVR.")


class _Indices(Sequence[str]):
    """Numbers as names, made when asked for, since a sparse model may have millions."""

    def __init__(self, indices: range) -> None:
        self._indices = indices

    def __len__(self) -> int:
        return len(self._indices)

    def __getitem__(self, at: Any) -> Any:
        found = self._indices[at]
        return _Indices(found) if isinstance(found, range) else str(found)

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Sequence) and len(other) == len(self) and [*other] == [*self]


@dataclass(frozen=True)
class Artifact:
    task: Task
    model: Model
    classes: list[Any] | None
    encoder: Encoder | None  # None if it was trained on plain numbers
    scaling: Scaling
    target_scaling: Scaling | None
    index_base: int | None
    notes: Notes
    source: Source | None = None

    def to_plain(self) -> dict[str, Any]:
        """Holds no class of ours or of a library, only dicts, lists, scalars and arrays."""
        return {
            "format_version": FORMAT_VERSION,
            "task": self.task,
            "model": self.model.to_plain(),
            "classes": self.classes,
            "encoder": self.encoder and self.encoder.to_plain(),
            "scaling": self.scaling.to_plain(),
            "target_scaling": self.target_scaling and self.target_scaling.to_plain(),
            "index_base": self.index_base,
            "notes": self.notes.model_dump(),
            "source": self.source and self.source.model_dump(),
        }

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        joblib.dump(self.to_plain(), file)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Artifact:
        """This unpickles, so `content` must be known to come from `to_bytes`."""
        return cls.from_plain(joblib.load(io.BytesIO(content)))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Artifact:
        if plain["format_version"] > FORMAT_VERSION:
            raise UnavailableError(
                f"The model has format version {plain['format_version']}, and this svm-service "
                f"reads up to {FORMAT_VERSION}. Upgrade it."
            )
        plain = upgraded(plain)
        model_class = ScikitLearnModel if "calibration" in plain["model"] else Model
        return cls(
            task=plain["task"],
            model=model_class.from_plain(plain["model"]),
            classes=plain["classes"],
            encoder=plain["encoder"] and Encoder.from_plain(plain["encoder"]),
            scaling=Scaling.from_plain(plain["scaling"]),
            target_scaling=plain["target_scaling"] and Scaling.from_plain(plain["target_scaling"]),
            index_base=plain["index_base"],
            notes=Notes.model_validate(plain["notes"]),
            source=Source(**plain["source"]) if plain.get("source") else None,
        )

    @property
    def kernel(self) -> Kernel:
        assert isinstance(self.model.kernel, Kernel)  # the service takes no kernel functions
        return self.model.kernel

    @property
    def positive_class(self) -> Any:
        at = self.notes.positive
        return None if at is None or not self.classes else self.classes[at]

    @property
    def target_name(self) -> str | None:
        """The column that it predicts, if it was trained on a table."""
        return self.notes.data.target if self.notes.data else None

    @property
    def has_support_vectors(self) -> bool:
        """Otherwise the model holds each function's w in their place."""
        return self.source is None or self.source.has_support_vectors

    @property
    def n_support(self) -> int:
        return len(self.model.support) if self.has_support_vectors else 0

    @property
    def n_encoded(self) -> int:
        """The width of a row before `scaling`, whose steps may change it."""
        return len(self.scaling.offset)

    @cached_property
    def widest(self) -> int:
        """About the most numbers that a row of a batch takes on its way to the model."""
        scaling, model, encoder = self.scaling, self.model, self.encoder
        if encoder is None or encoder.n_labels < 4 * WIDE_COLUMNS:
            return self.n_encoded + sum(step.width for step in scaling.steps)
        # Of so many words and levels, a row stores only its own, unless something fills it in.
        is_dense = isinstance(model.support_vectors, np.ndarray) and self.kernel.type != "linear"
        filled = n_filled(scaling.offset) + sum(step.n_filled for step in scaling.steps)
        own = self.n_encoded - encoder.n_labels + WIDE_COLUMNS
        return own + filled + (model.n_features if is_dense else 0)

    @cached_property
    def column_names(self) -> Sequence[str]:
        """Of the table's columns, or else each feature's index."""
        if self.encoder:
            return self.encoder.schema.names
        first = self.index_base or 0
        return _Indices(range(first, first + self.n_encoded))

    def columns_of(self, features: IndexArray) -> IndexArray:
        """The column behind each of these features of the model, or -1 if it mixes several."""
        if self.encoder is None and not self.scaling.steps:
            return features
        return self._column_of_each_feature[features]

    @cached_property
    def _column_of_each_feature(self) -> IndexArray:
        steps, encoder = self.scaling.steps, self.encoder
        columns = encoder.column_of_each_feature() if encoder else None
        return origins(steps, self.n_encoded, columns)

    def support_labels(self, which: Any) -> list[Any] | None:
        """The targets of the support vectors that an index picks, where those are known."""
        if (targets := self.notes.support_targets) is None:
            return None
        return self.labels_of(targets[which]) if self.classes else targets[which].tolist()

    def labels_of(self, classes: np.ndarray[Any, Any]) -> list[Any]:
        """Class indices as the labels that the user gave."""
        labels = self.classes or []
        return [labels[index] for index in classes.tolist()]
