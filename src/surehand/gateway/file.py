"""Reading a gateway file: `mcpServers` as MCP clients write it, `apis` and `rules`."""

import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from surehand.errors import DefinitionError, SkillError
from surehand.folders.documents import Document, read_text
from surehand.folders.problems import FileProblem
from surehand.gateway.rules import ToolRule, read_rule
from surehand.inject.sources import SettingSources
from surehand.remote import is_url
from surehand.secrets.redaction import learn_from, learn_url, learn_variables
from surehand.store import Store
from surehand.text import did_you_mean, show

_SERVERS = ("mcpServers", "servers")  # VS Code writes the second.
_SECTIONS = (*_SERVERS, "apis", "rules")
_URLS = ("url", "httpUrl", "serverUrl")
_DOCUMENTS = ("source", "openapi", "spec", "url")
_RESTRICTIONS = ("rules", "deny", "approval", "roles", "guard", "rate", "effect")
_VARIABLE = re.compile(r"\$\{(?:(?P<kind>env|input):)?(?P<name>[A-Za-z_][\w-]*)(?::-(?P<default>[^}]*))?\}")
_JSON_TEXT = r'(?P<text>"(?:[^"\\\n]|\\.)*+"?)'
_COMMENT = re.compile(_JSON_TEXT + r"|//.*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(_JSON_TEXT + r"|,(?=\s*+[\]}])")


@dataclass(frozen=True, slots=True)
class ServerEntry:
    """An MCP server: a command or a URL. Equal entries are the same running server.

    Attributes:
        only: The tools that the client's own settings keep, if they name any.
        without: Those that they turn off.
    """

    name: str
    line: int = field(compare=False)
    command: tuple[str, ...] = field(default=(), repr=False)
    env: dict[str, str] = field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = field(default="", repr=False)
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    is_sse: bool = False
    start_timeout: float | None = None
    only: list[str] | None = field(default=None, compare=False)
    without: list[str] = field(default_factory=list, compare=False)


@dataclass(frozen=True, slots=True)
class ApiEntry:
    """An OpenAPI document, by path or URL."""

    name: str
    line: int
    source: str = field(repr=False)
    base_url: str | None = field(repr=False)
    headers: dict[str, str] = field(repr=False)

    @property
    def is_fetched(self) -> bool:
        """Whether the document is at a URL."""
        return is_url(self.source)


class GatewayFile:
    """What a file says, with its variables filled in.

    A mistake in one server or API costs only that, and is in `problems`. Any other raises `FileProblem`, since the
    tools would run without a rule that was meant for them.

    Attributes:
        prefixes: What the names of each entry's skills begin with, whether or not it could be read.
    """

    def __init__(self, path: Path, store: Store) -> None:
        self.path = path
        self.servers: list[ServerEntry] = []
        self.apis: list[ApiEntry] = []
        self.problems: list[FileProblem] = []
        self.prefixes: set[str] = set()
        # Clients keep their file in .vscode/ or .cursor/, and mean paths from the project.
        self._folder = path.parent.parent if path.parent.name in (".vscode", ".cursor", ".gemini") else path.parent
        self._settings = SettingSources(store)
        self._document = Document(path, _without_comments(read_text(path)) if path.suffix == ".json" else None)
        self._check_sections()
        self.rules = list(self._rules())
        for section in (*_SERVERS, "apis"):
            for name, entry in self._section(section, dict, "a mapping by name").items():
                try:
                    self._add(section, name, entry)
                except DefinitionError as error:
                    cause = error.cause if isinstance(error, FileProblem) else error
                    self.problems.append(self._document.problem(f"{name}: {cause}", section, name))

    def _check_sections(self) -> None:
        data = self._document.data
        keys = list(data) if isinstance(data, dict) else []
        if "openapi" in keys or "swagger" in keys:
            raise self._document.problem(
                f'This is an OpenAPI document. Name it in a gateway file: {{"apis": {{"shop": "{self.path.name}"}}}}'
            )
        for key in keys:  # A client's file has many keys of its own, so only a near miss is refused.
            meant = next((each for each in _SECTIONS if _stem(each) == _stem(key)), key)
            if meant != key:
                raise self._document.problem(f"There is no key {show(key)}. Did you mean {show(meant)}?", key)
        if not any(section in keys for section in (*_SERVERS, "apis")):
            raise self._document.problem(
                "This is neither a gateway file, which has mcpServers or apis, nor a skill's manifest."
            )

    def _section(self, name: str, kind: type, wanted: str) -> Any:
        section = self._document.data.get(name)
        if section is None and (name != "rules" or name not in self._document.data):
            return kind()
        if not isinstance(section, kind):
            raise self._document.problem(f"{name} must be {wanted}.", name)
        return section

    def _rules(self) -> Iterator[ToolRule]:
        for index, rule in enumerate(self._section("rules", list, "a list, each item with a match")):
            with self._document.at("rules", index):
                yield read_rule(self._document, index, self._fill(rule))

    def _add(self, section: str, name: str, entry: Any) -> None:
        if section == "apis" and isinstance(entry, str):
            entry = {"source": entry}
        if not isinstance(entry, dict):
            raise DefinitionError("It must be a mapping.")
        if prefix_of(name) in self.prefixes:
            raise DefinitionError("Another server or API has this name.")
        self.prefixes.add(prefix_of(name))
        if misplaced := [key for key in _RESTRICTIONS if key in entry]:
            raise DefinitionError(f"{misplaced[0]} belongs under rules, at the top of the file.")
        self._document.as_switch(entry, "disabled", "enabled")
        if entry.get("disabled") is True or entry.get("enabled") is False:
            return
        line = self._document.line(section, name)
        if section == "apis":
            self.apis.append(self._api(name, line, entry))
        elif not self._is_this_gateway(server := self._server(name, line, entry)):
            self.servers.append(server)

    def _server(self, name: str, line: int, entry: dict[str, Any]) -> ServerEntry:
        timeout = entry.get("start_timeout")
        if timeout is not None and (type(timeout) not in (int, float) or timeout <= 0):
            raise DefinitionError("start_timeout must be a number of seconds.")
        common: dict[str, Any] = {
            "start_timeout": timeout,
            "only": self._texts(entry, "includeTools") if "includeTools" in entry else None,
            "without": self._texts(entry, "excludeTools") + self._texts(entry, "disabledTools"),
        }
        url = next(filter(None, (self._text(entry, key) for key in _URLS)), None)
        if bool(url) == bool(entry.get("command")):
            raise DefinitionError("It needs either a command or a url.")
        if not url:
            return ServerEntry(name, line, **self._command(entry), **common)
        if not is_url(url):
            raise DefinitionError("Its url must begin with http:// or https://.")
        is_sse = "sse" in (entry.get("type"), entry.get("transport"))
        return ServerEntry(name, line, url=url, headers=self._mapping(entry, "headers"), is_sse=is_sse, **common)

    def _command(self, entry: dict[str, Any]) -> dict[str, Any]:
        env = self._mapping(entry, "env")
        cwd = self._folder / Path(self._text(entry, "cwd") or "").expanduser()
        if not cwd.is_dir():
            raise DefinitionError(f"Its cwd, {cwd}, is not a folder.")
        if env_file := self._text(entry, "envFile"):
            env = _read_env_file(self._folder / env_file) | env
        program = self._text(entry, "command") or ""
        words = [program, *self._texts(entry, "args", kept=env)]
        if words == [program] and not (cwd / program).exists() and not shutil.which(program):
            try:
                words = shlex.split(program, posix=os.name == "posix") or words
            except ValueError as error:
                raise DefinitionError(f"Its command cannot be split into words: {error}.") from None
        words[0] = os.path.expanduser(words[0])  # noqa: PTH111 (A Path would lose the ./ of a program.)
        # A key may be given as `--api-key KEY` or `--api-key=KEY`.
        options = [*pairwise(words), *(word.split("=", 1) for word in words if "=" in word)]
        learn_variables({option: value for option, value in options if re.fullmatch(r"[\w-]+", option)})
        return {"command": tuple(words), "env": env, "cwd": str(cwd)}

    def _is_this_gateway(self, server: ServerEntry) -> bool:
        """A client's own file also has the entry that starts us."""
        named = (Path(server.cwd, word.removeprefix("--source=")) for word in server.command if len(word) < 4096)
        return "mcp" in server.command and any(os.path.realpath(each) == os.path.realpath(self.path) for each in named)

    def _api(self, name: str, line: int, entry: dict[str, Any]) -> ApiEntry:
        known = ("source", "base_url", "headers", "baseUrl", "disabled", "enabled", *_DOCUMENTS)
        if unknown := [key for key in entry if key not in known]:
            raise DefinitionError(f"There is no key {show(unknown[0])}.{did_you_mean(unknown[0], known)}")
        sources = [text for key in _DOCUMENTS if (text := self._text(entry, key))]
        if len(sources) != 1:
            raise DefinitionError("It needs one source: the path or URL of an OpenAPI document.")
        (source,) = sources
        if not is_url(source):
            source = str(self._folder / Path(source).expanduser())
        base_url = self._text(entry, "base_url") or self._text(entry, "baseUrl")
        return ApiEntry(name, line, source, base_url, self._mapping(entry, "headers"))

    def _text(self, entry: dict[str, Any], key: str) -> str | None:
        if entry.get(key) is None:
            return None
        if not isinstance(entry[key], str):
            raise DefinitionError(f"{key} must be text.")
        return self._expand(entry[key])

    def _texts(self, entry: dict[str, Any], key: str, kept: Collection[str] = ()) -> list[str]:
        self._document.refuse_wide_commas(entry, key)
        self._document.as_text(entry, key)
        texts = entry.get(key) or []
        if not isinstance(texts, list) or not all(isinstance(each, str) for each in texts):
            raise DefinitionError(f"{key} must be a list of texts.")
        return [self._expand(text, kept) for text in texts]

    def _mapping(self, entry: dict[str, Any], key: str) -> dict[str, str]:
        written = entry.get(key) or {}
        if isinstance(written, dict):
            self._document.as_text(written, *written)
        if not isinstance(written, dict) or not all(isinstance(each, str | None) for each in written.values()):
            raise DefinitionError(f"{key} must be a mapping of names to texts.")
        values = {name: self._expand(text) for name, text in written.items() if text is not None}
        (learn_from if key == "headers" else learn_variables)(values)
        return values

    def _fill(self, value: Any) -> Any:
        """Fill in the variables of a value in place, so that the document still knows its lines."""
        if isinstance(value, dict | list):
            for key in list(value) if isinstance(value, dict) else range(len(value)):
                value[key] = self._fill(value[key])
        return self._expand(value) if isinstance(value, str) else value

    def _expand(self, text: str, kept: Collection[str] = ()) -> str:
        """`kept` are the variables that a command is given, and may fill in by itself."""

        def value_of(found: re.Match[str]) -> str:
            name = found["name"].upper().replace("-", "_") if found["kind"] == "input" else found["name"]
            value = self._variable(name)
            if not value and found["default"] is not None:
                return found["default"]
            if value is None and name in kept:
                return found[0]
            if value is None:
                raise DefinitionError(
                    f"{name} is not set. Put it in the environment or .env, or run: surehand secrets set {name}"
                )
            learn_variables({name: value})
            return value

        expanded = _VARIABLE.sub(value_of, text)
        learn_url(expanded)
        return expanded

    def _variable(self, name: str) -> str | None:
        built_in = {"workspaceFolder": str(self._folder), "userHome": str(Path.home()), "pathSeparator": os.sep}
        if name in built_in or name in os.environ:
            return built_in.get(name) or os.environ[name]
        if not self._settings.fresh_until:
            try:
                self._settings.refresh()
            except SkillError as error:
                raise DefinitionError(error.message) from None
        return self._settings.values.get(name)


def prefix_of(name: str) -> str:
    """What the names of an entry's skills begin with."""
    return "_".join(name.split()) + "_"


def _without_comments(text: str) -> str:
    """VS Code and Gemini CLI allow comments and a comma after the last item. Each line stays where it was."""

    def kept(found: re.Match[str]) -> str:
        return found["text"] or " " + "\n" * found[0].count("\n")

    return _LAST_COMMA.sub(kept, _COMMENT.sub(kept, text))


def _stem(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).lower().removesuffix("s")


def _read_env_file(file: Path) -> dict[str, str]:
    from dotenv import dotenv_values

    try:
        with file.open(encoding="utf-8-sig") as stream:
            values = {name: value for name, value in dotenv_values(stream=stream).items() if value is not None}
    except (OSError, UnicodeError):
        raise DefinitionError(f"Its envFile, {file}, cannot be read as UTF-8 text.") from None
    learn_variables(values)
    return values
