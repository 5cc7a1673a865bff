"""One request, as a route sees it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import TypeVar

from starlette.requests import Request

from surehand.core.context import Context
from surehand.core.limits import LONGEST_KEY
from surehand.serve.http.callers import OPERATOR, STORE_PATIENCE
from surehand.serve.http.replies import Problem
from surehand.serve.http.service import Service
from surehand.skillset import SkillSet
from surehand.store import Store
from surehand.store.base import in_store

T = TypeVar("T")

# The draft has a quoted string. Most clients send the key bare, and that has only one reading.
_KEY = re.compile(r'"((?:[ !#-\[\]-~]|\\["\\])+)"|([!#-~]+)')
_ESCAPE = re.compile(r"\\(.)")


@dataclass(frozen=True, slots=True)
class Visit:
    """A request that has passed the checks.

    Attributes:
        caller: Who sent it. On a public route, nobody.
        content: Its whole body, which is within the size limit.
    """

    service: Service
    request: Request
    caller: Context
    content: bytes

    @property
    def skills(self) -> SkillSet:
        return self.service.skills

    @property
    def prefix(self) -> str:
        """The path under which the app is mounted."""
        return str(self.request.scope.get("root_path", ""))

    @property
    def key(self) -> str | None:
        """The `Idempotency-Key`, unquoted."""
        if not (given := self.request.headers.getlist("idempotency-key")):
            return None
        found = _KEY.fullmatch(", ".join(given))
        key = found and (found[2] or _ESCAPE.sub(itemgetter(1), found[1]))
        if not key or len(key) > LONGEST_KEY:
            message = f'Send one Idempotency-Key of 1 to {LONGEST_KEY} ASCII characters, as "order-17".'
            raise Problem("invalid_arguments", message, 400)
        return key

    @property
    def runs_server(self) -> bool:
        """Whether the caller is an operator of the whole server, not of one tenant, and so may see its files' paths."""
        return OPERATOR in self.caller.roles and self.caller.tenant is None

    def reaches(self, tenant: str | None) -> bool:
        """Whether the caller's roles count in this tenant. Those of a caller with no tenant count in all."""
        return self.caller.tenant in (None, tenant)

    def sees(self, user: str | None, tenant: str | None) -> bool:
        """Whether the caller may see what belongs to this user. What belongs to nobody is for operators only."""
        if OPERATOR in self.caller.roles:
            return self.reaches(tenant)
        return user is not None and (user, tenant) == (self.caller.user, self.caller.tenant)

    async def stored(self, work: Callable[[Store], T]) -> T:
        """Use the store, without blocking the loop."""
        return await in_store(lambda: work(self.skills.store), patience=STORE_PATIENCE)
