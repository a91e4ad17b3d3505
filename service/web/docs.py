"""/docs, with Swagger UI served from here rather than from the internet."""

from importlib import resources

from fastapi import APIRouter, Request, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse

from service.errors import NotFoundError, shown

router = APIRouter(include_in_schema=False)

_SCRIPT, _STYLE, _ICON = "swagger-ui-bundle.js", "swagger-ui.css", "favicon-32x32.png"


@router.get("/docs")
async def read_docs(request: Request) -> Response:
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title=request.app.title,
        swagger_js_url=f"docs/{_SCRIPT}",
        swagger_css_url=f"docs/{_STYLE}",
        swagger_favicon_url=f"docs/{_ICON}",
        swagger_ui_parameters={"validatorUrl": None},  # or it would call swagger.io
    )


@router.get("/docs/{name}")
def read_docs_file(name: str) -> Response:
    if name not in (_SCRIPT, _STYLE, _ICON):
        raise NotFoundError(f"The docs have no file {shown(name)}.")
    return FileResponse(str(resources.files("fastapi_swagger.resources") / name))
