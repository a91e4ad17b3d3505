"""A trained model with all that serving it needs, and its file format."""

import io
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, Literal

import joblib
import numpy as np

from service.errors import UnavailableError
from service.features.encoder import Encoder
from service.features.scaling import Scaling
from service.models.notes import Notes
from service.models.upgrades import FORMAT_VERSION, upgraded
from svm_engine.kernels.kernel import Kernel
from svm_engine.model import Model

Task = Literal["classification", "regression", "novelty"]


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

    def to_plain(self) -> dict[str, Any]:
        """Holds no class of ours or of a library, only dicts, lists, scalars and arrays."""
        return {
            "format_version": FORMAT_VERSION,
            "task": self.task,
            "model": self.model.to_plain(),
            "classes": self.classes,
            "encoder": self.encoder and self.encoder.to_plain(),
            "scaling": asdict(self.scaling),
            "target_scaling": self.target_scaling and asdict(self.target_scaling),
            "index_base": self.index_base,
            "notes": self.notes.model_dump(),
        }

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        joblib.dump(self.to_plain(), file)
        return file.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> "Artifact":
        """This unpickles, so `content` must be known to come from `to_bytes`."""
        return cls.from_plain(joblib.load(io.BytesIO(content)))

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> "Artifact":
        if plain["format_version"] > FORMAT_VERSION:
            raise UnavailableError(
                f"The model has format version {plain['format_version']}, and this svm-service "
                f"reads up to {FORMAT_VERSION}. Upgrade it."
            )
        plain = upgraded(plain)
        return cls(
            task=plain["task"],
            model=Model.from_plain(plain["model"]),
            classes=plain["classes"],
            encoder=plain["encoder"] and Encoder.from_plain(plain["encoder"]),
            scaling=Scaling.from_plain(plain["scaling"]),
            target_scaling=plain["target_scaling"] and Scaling.from_plain(plain["target_scaling"]),
            index_base=plain["index_base"],
            notes=Notes.model_validate(plain["notes"]),
        )

    @property
    def kernel(self) -> Kernel:
        assert isinstance(self.model.kernel, Kernel)  # the service takes no kernel functions
        return self.model.kernel

    @property
    def positive_class(self) -> Any:
        at = self.notes.positive
        return None if at is None or not self.classes else self.classes[at]

    @cached_property
    def column_names(self) -> list[str]:
        """Of the table's columns, or else each feature's index."""
        if self.encoder:
            return self.encoder.schema.names
        return [str(at + (self.index_base or 0)) for at in range(self.model.n_features)]

    def support_labels(self, which: Any) -> list[Any] | None:
        """The targets of the support vectors that an index picks, where those are known."""
        if (targets := self.notes.support_targets) is None:
            return None
        return self.labels_of(targets[which]) if self.classes else targets[which].tolist()

    def labels_of(self, classes: np.ndarray[Any, Any]) -> list[Any]:
        """Class indices as the labels that the user gave."""
        labels = self.classes or []
        return [labels[index] for index in classes.tolist()]
