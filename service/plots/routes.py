"""GET /models/{ref}/plot."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Response

from service.access.guard import needs
from service.errors import InvalidError
from service.models.cache import LoadedModel
from service.models.metadata import Plot, available_plots
from service.models.routes import ModelsDep, ReferenceText

router = APIRouter(prefix="/models", tags=["models"], dependencies=needs("train"))

_MEDIA_TYPES = {"png": "image/png", "svg": "image/svg+xml"}
_NEEDS = {
    "decision": "training rows, which a precomputed kernel and an imported LIBSVM model lack",
    "confusion": "a classifier with held-out metrics",
    "precision_recall": "held-out metrics of two classes",
    "tuning": "a model that was trained with `tune`",
    "convergence": "the record of an SVM's fit, which this model lacks",
}


@router.get(
    "/{ref}/plot",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in _MEDIA_TYPES.values()}}},
)
async def plot_model(
    ref: ReferenceText,
    models: ModelsDep,
    kind: Plot = "decision",
    format: Literal["png", "svg"] = "png",
) -> Response:
    """`decision` shows a classifier's regions and margins, or a regressor's fit and tube."""
    loaded = await models.get(ref)
    if kind not in available_plots(loaded.artifact):
        message = f"The {kind} plot needs {_NEEDS[kind]}."
        raise InvalidError(message, {"field": "kind"}, code="cannot_plot")
    content = await asyncio.to_thread(_draw, loaded, kind, format)
    headers = {"X-Model": loaded.version.reference}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[format])


def _draw(loaded: LoadedModel, kind: Plot, format: str) -> bytes:
    # Matplotlib takes half a second to import, and many servers never draw.
    from service.plots import canvas, regions, regression, reports

    is_regression = loaded.artifact.task == "regression"
    painters = {
        "decision": regression.draw_fit if is_regression else regions.draw_regions,
        "confusion": reports.draw_confusion,
        "precision_recall": reports.draw_precision_recall,
        "tuning": reports.draw_tuning,
        "convergence": reports.draw_convergence,
    }
    return canvas.render(painters[kind], loaded.artifact, format)
