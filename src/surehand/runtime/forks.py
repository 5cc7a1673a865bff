"""What must happen around `os.fork`, as under `gunicorn --preload` or `multiprocessing`.

A child inherits its parent's memory but none of its threads, so locks, pools and connections have to be made anew.
"""

import os
import threading
from collections.abc import Callable
from inspect import ismethod
from weakref import WeakKeyDictionary

Hook = Callable[[], object]

_LONGEST_WAIT = 10.0


class _Hooks:
    """Functions to call. A method is called only while its object lives, and does not keep it alive."""

    def __init__(self) -> None:
        self._functions: list[Hook] = []
        self._methods: WeakKeyDictionary[object, list[Callable[..., object]]] = WeakKeyDictionary()

    def add(self, hook: Hook) -> None:
        if ismethod(hook):
            self._methods.setdefault(hook.__self__, []).append(hook.__func__)
        else:
            self._functions.append(hook)

    def run(self) -> None:
        for function in self._functions:
            function()
        for owner, methods in list(self._methods.items()):
            for method in methods:
                method(owner)


class _Barrier:
    """Use as `with no_fork:` around work that a fork must not cut in two, such as an import or a transaction."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._depths: dict[int, int] = {}  # By thread.
        self._forks = 0

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self._changed:
            while self._forks and thread not in self._depths:
                self._changed.wait()
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *_: object) -> None:
        thread = threading.get_ident()
        with self._changed:
            if depth := self._depths.pop(thread, 1) - 1:
                self._depths[thread] = depth
            elif self._forks:
                self._changed.notify_all()

    def close(self) -> None:
        """Let no more work begin, and wait for that under way, unless it is stuck."""
        forking = {threading.get_ident()}
        with self._changed:
            self._forks += 1
            self._changed.wait_for(lambda: self._depths.keys() <= forking, _LONGEST_WAIT)

    def open(self) -> None:
        with self._changed:
            self._forks -= 1
            self._changed.notify_all()


no_fork = _Barrier()
_before, _after = _Hooks(), _Hooks()


def before_fork(hook: Hook) -> None:
    """Call `hook` in the parent before each fork, while no thread is inside `no_fork`."""
    _before.add(hook)


def after_fork(hook: Hook) -> None:
    """Call `hook` in each forked child, before anything else runs there."""
    _after.add(hook)


def _prepare() -> None:
    no_fork.close()
    _before.run()


def _begin_child() -> None:
    no_fork.reset()
    _after.run()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_prepare, after_in_parent=no_fork.open, after_in_child=_begin_child)
