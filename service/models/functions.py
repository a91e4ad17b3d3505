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
    if pairs is None or classes is None:
        is_novelty = artifact.task == "novelty"
        return [
            DecisionFunction(
                positive=1 if is_novelty else None, negative=-1 if is_novelty else None
            )
        ]
    return [
        DecisionFunction(
            positive=classes[first], negative=None if second == REST else classes[second]
        )
        for first, second in pairs.tolist()
    ]
