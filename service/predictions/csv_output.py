"""Predictions as CSV that is safe to open in a spreadsheet."""

import csv
import io
from typing import Any

import numpy as np

from service.models.artifact import Artifact
from service.models.metadata import decision_functions


def to_csv(result: dict[str, Any], artifact: Artifact) -> bytes:
    predictions = result["predictions"] if artifact.classes else result["predictions"].tolist()
    columns = {"prediction": [_as_text(value) for value in predictions]}
    functions = [
        f"{function.positive}_vs_{'rest' if function.negative is None else function.negative}"
        for function in decision_functions(artifact)
    ]
    for output, singular, names in [
        ("scores", "score", functions),
        ("probabilities", "probability", artifact.classes or []),
        ("distances", "distance", functions),
    ]:
        if output in result and np.ndim(result[output]) == 1:
            columns[singular] = result[output].tolist()
        elif output in result:
            headings = [f"{singular}_{name}" for name in names]
            columns |= zip(headings, result[output].T.tolist(), strict=True)
    text = io.StringIO()
    csv.writer(text).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return text.getvalue().encode()


def _as_text(value: Any) -> Any:
    """Put an apostrophe before a label that a spreadsheet would run as a formula."""
    is_formula = isinstance(value, str) and len(value) > 1 and value.lstrip()[:1] in tuple("=+-@")
    return f"'{value}" if is_formula else value
