"""The process's pool of sandbox workers."""

import ctypes
import importlib.util
import shutil
import tempfile
import threading

from surehand.core.extras import needs_extra
from surehand.runtime.forks import after_fork, no_fork

with needs_extra("code", "Code mode"):
    import pydantic_monty as monty
    from pydantic_monty import _monty as extension

MOST_WORKERS = 32

_pool: monty.AsyncMonty | None = None
_is_inherited = False
_loading = threading.Lock()


async def pool() -> monty.AsyncMonty:
    """The one pool, for every loop. Its workers start on demand, and end with the process."""
    global _pool
    if _pool is None:
        _pool = await monty.AsyncMonty(min_processes=0, max_processes=MOST_WORKERS).__aenter__()
    return _pool


def renew_library() -> None:
    """In a forked child, replace the library's classes with ones that work. Call it before using any of them.

    The extension starts its threads once, and a fork has none of them. Only a copy of its file is loaded anew.
    """
    global _is_inherited
    if not _is_inherited:
        return
    with no_fork, _loading, tempfile.TemporaryDirectory() as folder:
        if _is_inherited:
            spec = importlib.util.spec_from_file_location(extension.__name__, shutil.copy(extension.__file__, folder))
            assert spec is not None and spec.loader is not None
            fresh = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(fresh)
            vars(monty).update({name: getattr(fresh, name) for name in monty.__all__ if hasattr(fresh, name)})
            _is_inherited = False


def _leave_pool_to_parent() -> None:
    global _pool, _is_inherited
    if _pool is not None:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(_pool))  # Freeing it, even at exit, would kill its workers.
        _pool, _is_inherited = None, True


after_fork(_leave_pool_to_parent)
