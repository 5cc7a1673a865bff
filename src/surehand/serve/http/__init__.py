"""The HTTP door. `app.py` puts it together, and each module of `routes/` is one resource."""

from importlib.util import find_spec

if not (find_spec("starlette") and find_spec("uvicorn")):
    raise ModuleNotFoundError("The HTTP server is an extra. Install it with: pip install 'surehand[serve]'")
