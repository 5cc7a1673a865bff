"""OAuth discovery (RFC 9728): how a client that was refused finds out where to get a token."""

from typing import Any
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import Response

from surehand.serve.http.replies import Problem
from surehand.serve.http.resource import Resource
from surehand.serve.http.service import Service
from surehand.serve.http.sites import host_of, is_loopback
from surehand.serve.http.visit import Visit

_METADATA = "/.well-known/oauth-protected-resource"

resource = Resource("server")


@resource.route("GET", _METADATA, public=True, listed=False)
@resource.route("GET", f"{_METADATA}/mcp", public=True, listed=False)
async def resource_metadata(visit: Visit) -> dict[str, Any]:
    openid = visit.service.openid
    if openid is None:
        raise Problem("not_found", "This server has no identity provider. Send it a token from `surehand tokens`.")
    metadata = {
        "resource": _home(visit.request) + _mcp_suffix(visit.request),
        "authorization_servers": [openid.issuer],
        "bearer_methods_supported": ["header"],
    }
    return metadata | ({"scopes_supported": openid.scopes} if openid.scopes else {})


def add_challenge(refusal: Response, service: Service, request: Request) -> None:
    """Have a 401 say where the metadata is."""
    if refusal.status_code == 401 and service.openid:
        challenge = refusal.headers.get("WWW-Authenticate", "Bearer")
        link = f'resource_metadata="{_home(request)}{_METADATA}{_mcp_suffix(request)}"'
        refusal.headers["WWW-Authenticate"] = f"{challenge}, {link}" if " " in challenge else f"{challenge} {link}"


def _home(request: Request) -> str:
    """The app's public URL. OAuth needs TLS beyond loopback, so that holds even if the proxy does not say so."""
    scheme = request.scope["scheme"] if is_loopback(host_of(request.headers)) else "https"
    return f"{scheme}://{request.headers['host']}{quote(request.scope.get('root_path', ''))}"


def _mcp_suffix(request: Request) -> str:
    return "/mcp" if request.scope["path"].endswith("/mcp") else ""
