"""`/`: the console's files. They hold no data, so they need no token."""

from functools import cache
from pathlib import Path

from starlette.responses import FileResponse

from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Resource
from surehand.serve.http.visit import Visit

_FOLDER = Path(__file__).parents[2] / "console"
# Not from `mimetypes`, which on Windows reads the registry and may call a script plain text.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; media-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-cache",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

resource = Resource("console")


@resource.route("GET", "/", public=True, listed=False)
async def page(visit: Visit) -> FileResponse:
    return FileResponse(_FOLDER / "index.html", headers=_HEADERS, media_type="text/html")


@resource.route("GET", "/console/{name:path}", public=True, listed=False)
async def file(visit: Visit, name: str) -> FileResponse:
    if (found := _files().get(name)) is None:
        raise Problem("not_found", "The console has no such file.")
    return FileResponse(found, headers=_HEADERS, media_type=_TYPES[found.suffix])


@cache
def _files() -> dict[str, Path]:
    """A request picks from these, and so never makes a path."""
    return {each.relative_to(_FOLDER).as_posix(): each for each in _FOLDER.rglob("*") if each.suffix in _TYPES}
