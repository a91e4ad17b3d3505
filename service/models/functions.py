"""What each of a model's scores stands for."""

from typing import Any

from pydantic import BaseModel, Field

from service.models.artifact import Artifact
from svm_engine.multiclass import REST


class DecisionFunction(BaseModel):
    positive: Any = Field(description="The class that a positive score stands for.")
    negative: Any = Field(description="The other class, or null for all the rest.")


def decision_functions(artifact: Artifact) -> list[DecisionFunction]:
    pairs, classes = artifact.model.pairs, artifact.classes
    if artifact.task == "novelty":
        return [DecisionFunction(positive=1, negative=-1)]
    if pairs is None or classes is None:
        return [DecisionFunction(positive=None, negative=None)]
    labels = dict(enumerate(classes)) | {REST: None}
    return [
        DecisionFunction(positive=labels[first], negative=labels[second])
        for first, second in pairs.tolist()
    ]
