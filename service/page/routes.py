"""Serving the page's files and its sample data, which need no key, and telling it a key's scope."""

from pathlib import Path

from fastapi import APIRouter, Request, Response

from service.access.guard import grant_of
from service.errors import NotFoundError, shown
from service.page.samples import SAMPLES

router = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).with_name("static")
_FILES = {path.relative_to(_FOLDER).as_posix(): path for path in _FOLDER.rglob("*.*")}
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    # No inline script can run, nothing loads from elsewhere, and no other site may frame it.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@router.get("/")
def read_page() -> Response:
    return read_file("index.html")


@router.get("/scope")
async def read_scope(request: Request) -> dict[str, str]:
    """So that the page offers only what the key may do."""
    return {"scope": grant_of(request).scope}


@router.get("/static/{name:path}")
def read_file(name: str) -> Response:
    if name in SAMPLES:
        return Response(SAMPLES[name](), headers=_HEADERS, media_type="text/csv")
    if name not in _FILES:
        raise NotFoundError(f"The page has no file {shown(name)}.")
    path = _FILES[name]
    return Response(path.read_bytes(), headers=_HEADERS, media_type=_MEDIA_TYPES[path.suffix])
