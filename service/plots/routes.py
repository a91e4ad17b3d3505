"""GET /models/{ref}/plot."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from service.access.guard import needs
from service.errors import InvalidError
from service.heavy.process import Context
from service.heavy.requests import offload
from service.models.cache import load_in_pool
from service.models.metadata import Plot, available_plots
from service.models.routes import ReferenceText
from service.web.responses import Reply

router = APIRouter(prefix="/models", tags=["models"], dependencies=needs("train"))

Width = Annotated[
    int, Query(ge=280, le=1600, description="In CSS pixels. A PNG has 1.5 times as many.")
]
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
    request: Request,
    ref: ReferenceText,
    kind: Plot = "decision",
    format: Literal["png", "svg"] = "png",
    width: Width = 720,
) -> Response:
    """`decision` shows a classifier's regions and margins, or a regressor's fit and tube."""
    return (await offload(request, "report", _plot, ref, kind, format, width)).to_response()


def _plot(context: Context, ref: str, kind: Plot, format: str, width: int) -> Reply:
    # Matplotlib takes half a second to import, and many servers never draw.
    from service.plots.drawing import draw

    context.expect_long_work()
    loaded = load_in_pool(context, ref)
    if kind not in available_plots(loaded.artifact):
        message = f"The {kind} plot needs {_NEEDS[kind]}."
        raise InvalidError(message, {"field": "kind"}, code="cannot_plot")
    headers = {"X-Model": loaded.version.reference}
    return Reply.of(draw(loaded.artifact, kind, format, width), _MEDIA_TYPES[format], headers)
