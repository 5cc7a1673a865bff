"""The servers: MCP and HTTP. Nothing is imported here until it is asked for, so that each starts without the other."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surehand.serve.http.app import create_app as create_app
    from surehand.serve.http.openid import OpenID as OpenID
else:

    def __getattr__(name: str) -> Any:
        if name == "create_app":
            from surehand.serve.http.app import create_app

            return create_app
        if name == "OpenID":
            from surehand.serve.http.openid import OpenID

            return OpenID
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
