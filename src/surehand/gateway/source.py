"""A gateway file as a source of skills: its servers run, its rules apply, and it follows their changes."""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Any

from surehand.core.extras import needs_extra
from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.folders.problems import FileProblem
from surehand.gateway.file import ApiEntry, GatewayFile, ServerEntry, prefix_of
from surehand.gateway.pins import Pin, Pins, pin_of
from surehand.gateway.rules import ToolRule, is_denied, options_for, roles_for
from surehand.remote import behind_search_if_many
from surehand.runtime.threads import start
from surehand.secrets.redaction import redact
from surehand.store import Store
from surehand.text import did_you_mean, show

if TYPE_CHECKING:
    from mcp.types import ClientCapabilities

    from surehand.remote.mcp.client import RemoteServer

# Clients give a server 30 seconds or so to start. One of ours that is slower than this joins later.
PATIENCE = 15.0
_START_TIMEOUT = 120.0
_ABOVE = "SUREHAND_GATEWAYS_ABOVE"  # The gateway files whose commands led to this process.

_Operations = tuple[list[Skill], list[str]]  # An API's skills, and why any operation is not among them.


class Gateway:
    """One file's servers and APIs.

    Args:
        on_change: Called, on another thread, when a server's tools have changed. It must not block.

    Attributes:
        servers: By the name in the file.
    """

    def __init__(self, path: Path, store: Store, on_change: Callable[[], object]) -> None:
        self.path = path
        self.pins = Pins(path)
        self.servers: dict[str, RemoteServer] = {}
        self.skills: list[Skill] = []
        self.problems: list[FileProblem] = []
        self._store = store
        self._on_change = on_change
        self._file: GatewayFile | None = None
        self._broken: FileProblem | None = None
        self._pinned: dict[str, Pin] = {}
        self._apis: dict[str, Future[_Operations]] = {}
        self._stamps: object = None
        self._has_changed = False

    @property
    def upstreams(self) -> list["RemoteServer"]:
        return list(self.servers.values())

    @property
    def expects_untrusted(self) -> bool:
        """Whether a rule marks tools as untrusted. A conversation may have read one before its server went down."""
        return self._file is not None and any(rule.options.get("untrusted") for rule in self._file.rules)

    def read(self, *, files: bool) -> bool:
        """Take in what the servers have changed and, with `files`, what the file and the lock have. It blocks.

        Returns whether anything had. While the file is broken, what it said before stays.
        """
        if files and (stamps := [_stamp(self.path), _stamp(self.pins.lock)]) != self._stamps:
            self._stamps, self._has_changed, self._broken = stamps, True, None
            try:
                self._open()
            except DefinitionError as error:
                self._broken = error if isinstance(error, FileProblem) else FileProblem(self.path, 1, str(error))
        if not self._has_changed:
            return False
        self._has_changed = False
        self.problems = [self._broken] if self._broken else []
        if self._file:
            self.problems += self._file.problems
            self.skills = self._build(self._file)
        return True

    def _open(self) -> None:
        if os.path.realpath(self.path) in os.environ.get(_ABOVE, "").split(os.pathsep):
            raise DefinitionError("One of this file's commands loads the file again, which would never end.")
        file, pinned = GatewayFile(self.path, self._store), self.pins.read()
        known = self._file.servers if self._file else []
        servers = {}
        for entry in file.servers:
            is_running = entry in known and not self.servers[entry.name].failure
            servers[entry.name] = self.servers[entry.name] if is_running else self._server(entry)
        for name, server in self.servers.items():
            if servers.get(name) is not server:
                server.retire()
        new = [entry for entry in file.servers if servers[entry.name] is not self.servers.get(entry.name)]
        self.servers, self._file, self._pinned = servers, file, pinned
        began = monotonic()
        starts = {servers[entry.name].start(): entry for entry in new}
        self._apis = {entry.name: start(partial(_operations_of, entry)) for entry in file.apis}
        # Only what another host keeps waiting is left to join later.
        wait(self._apis[entry.name] for entry in file.apis if not entry.is_fetched)
        pending: list[Future[Any]] = [*starts, *self._apis.values()]
        wait(pending, timeout=max(0, began + PATIENCE - monotonic()))
        wait([future for future, entry in starts.items() if entry.start_timeout])
        while not self._running() and (waiting := [future for future in pending if not future.done()]):
            wait(waiting, return_when=FIRST_COMPLETED)
        for load in self._apis.values():
            load.add_done_callback(lambda _: self._hear(None))

    def _running(self) -> list[str]:
        """The names of the servers and APIs whose tools are known."""
        apis = [name for name, load in self._apis.items() if load.done() and not load.exception()]
        return apis + [name for name, server in self.servers.items() if server.offer]

    @cached_property
    def _answerable(self) -> "ClientCapabilities":
        from surehand.remote.mcp.client import ELICITATION, answerable

        return answerable(otherwise=ELICITATION)

    def _server(self, entry: ServerEntry) -> "RemoteServer":
        with needs_extra("mcp", "A gateway file's MCP server"):
            from mcp import StdioServerParameters

            from surehand.remote.mcp.client import RemoteServer
            from surehand.remote.mcp.oauth import Accounts

        target: StdioServerParameters | str = entry.url
        if entry.command:
            above = os.pathsep.join(filter(None, (os.environ.get(_ABOVE), os.path.realpath(self.path))))
            program, *arguments = entry.command
            target = StdioServerParameters(
                command=program, args=arguments, env=entry.env | {_ABOVE: above}, cwd=entry.cwd
            )
        server = RemoteServer(
            entry.name,
            target,
            Accounts(entry.url, entry.headers, self._store).credentials if entry.url else None,
            start_timeout=entry.start_timeout or _START_TIMEOUT,
            answerable=self._answerable,
            follows=True,
            is_sse=entry.is_sse,
        )
        server.prefix = prefix_of(entry.name)
        server.listeners.append(self._hear)
        return server

    def _hear(self, notification: object) -> None:
        if notification is None:
            self._has_changed = True
            self._on_change()

    def _problem(self, line: int, cause: str) -> FileProblem:
        return FileProblem(self.path, line, redact(cause))

    def _build(self, file: GatewayFile) -> list[Skill]:
        tools = []
        for server in file.servers:
            tools += self._named(server, self._tools(server, file.rules))
        apis = [self._named(api, self._operations(api)) for api in file.apis]
        found = list(chain(tools, *apis))
        rules = [self._checked(rule, found, file) for rule in file.rules]
        skills = self._ruled(tools, rules)
        for operations in apis:
            skills += behind_search_if_many(self._ruled(operations, rules))
        return skills

    def _ruled(self, skills: list[Skill], rules: list[ToolRule]) -> list[Skill]:
        """Those that are not denied, with the options that the rules give them."""
        ruled = []
        for skill in skills:
            if is_denied(skill.name, rules):
                continue
            try:
                ruled.append(skill.with_options(**options_for(skill.name, rules)))
            except DefinitionError as error:  # It is withheld, since it would run without its rule.
                line = next(rule.line for rule in reversed(rules) if rule.matches(skill.name))
                self.problems.append(self._problem(line, str(error)))
        return ruled

    def _operations(self, entry: ApiEntry) -> list[Skill]:
        """An API's skills under their own names."""
        load = self._apis[entry.name]
        skills: list[Skill]
        if not load.done():
            skills, causes = [], ["Its document is still being read, and its operations will be added when it is."]
        elif error := load.exception():
            skills, causes = [], [str(error) or repr(error)]
        else:
            skills, causes = load.result()
        self.problems += [self._problem(entry.line, f"{entry.name}: {cause}") for cause in causes]
        return skills

    def _named(self, entry: ServerEntry | ApiEntry, skills: list[Skill]) -> list[Skill]:
        named = []
        for skill in skills:
            try:
                named.append(
                    replace(skill, name=prefix_of(entry.name) + skill.name, origin=(str(self.path), entry.line))
                )
            except DefinitionError as error:
                self.problems.append(self._problem(entry.line, f"{entry.name}: {show(skill.name)}: {error}"))
        return named

    def _tools(self, entry: ServerEntry, rules: list[ToolRule]) -> list[Skill]:
        """A server's tools under their own names, without those that are turned off or differ from their pin."""
        from surehand.remote.mcp.tools import skills_of

        server, pin = self.servers[entry.name], self._pinned.get(entry.name)
        server.roles = {kind: roles_for(server.prefix + kind, rules) for kind in server.roles}
        server.is_pinned = pin is not None
        if (offer := server.offer) is None:
            cause = server.failure or "It is still starting, and its tools will be added when it has."
            if server.needs_sign_in:
                cause += f" To sign in, run: surehand login {entry.name}"
            self.problems.append(self._problem(entry.line, f"The server {entry.name} is not running. {cause}"))
            return []
        skills, causes = skills_of(server, offer, trust_hints=bool(entry.command))
        now = pin_of(offer.tools, offer.instructions)
        advice = f"Review it with: surehand pin {entry.name}"
        server.instructions = offer.instructions
        if pin is not None:
            pinned = pin.get("tools", {})
            for name in now["tools"]:
                if now["tools"][name] != pinned.get(name):
                    causes[name] = f"It {'has changed' if name in pinned else 'is new'} since it was pinned. {advice}"
            server.instructions = pin.get("instructions")
            if server.instructions != offer.instructions:
                self.problems.append(
                    self._problem(entry.line, f"{entry.name}: Its instructions have changed. {advice}")
                )

        def is_wanted(name: str) -> bool:
            return name not in entry.without and (entry.only is None or name in entry.only)

        for name, cause in causes.items():
            if is_wanted(name) and not is_denied(server.prefix + name, rules):
                self.problems.append(self._problem(entry.line, f"{server.prefix}{name}: {cause}"))
        return [skill for skill in skills if is_wanted(skill.name) and skill.name not in causes]

    def _checked(self, rule: ToolRule, skills: list[Skill], file: GatewayFile) -> ToolRule:
        """Report a rule that cannot do what it says."""
        names = [*(skill.name for skill in skills), *self._withheld_names(), *self._resource_names()]
        absent = file.prefixes - set(map(prefix_of, self._running()))
        for glob in rule.globs:
            start = re.split(r"[*?\[]", glob)[0]
            may_be_for_absent = any(prefix.startswith(start) or start.startswith(prefix) for prefix in absent)
            if not (start and may_be_for_absent) and not any(map(replace(rule, globs=(glob,)).matches, names)):
                cause = f"The rule for {show(glob)} matches no tool.{did_you_mean(glob, names)}"
                self.problems.append(self._problem(rule.line, cause))
            if glob in self._resource_names() and (unused := min(rule.options.keys() - {"roles"}, default=None)):
                cause = f"{glob} obeys only deny and roles, so {unused} does nothing."
                self.problems.append(self._problem(rule.line, cause))
        try:
            rule.check_condition([skill for skill in skills if rule.matches(skill.name)])
        except DefinitionError as error:
            self.problems.append(self._problem(rule.line, str(error)))
            return rule.always_asking()
        return rule

    def _withheld_names(self) -> Iterator[str]:
        """Those of all the servers' tools, since a rule may be for one that is turned off or differs from its pin."""
        for server in self.servers.values():
            if server.offer:
                yield from (server.prefix + name for name in server.offer.tools)

    def _resource_names(self) -> Iterator[str]:
        """The names by which a rule matches a server's resources or its prompts."""
        for server in self.servers.values():
            if offer := server.offer:
                yield from (server.prefix + kind for kind in server.roles if getattr(offer.capabilities, kind))


def _operations_of(entry: ApiEntry) -> _Operations:
    from surehand.remote.openapi.loading import load_operations

    skills, problems = load_operations(entry.source, entry.base_url, entry.headers, {}, {})
    return skills, [problem.cause for problem in problems]


def _stamp(file: Path) -> object:
    with suppress(OSError):
        status = file.stat()
        return status.st_mtime_ns, status.st_size
    return None
