"""Where settings come from: the environment, then the project's `.env`, then the vault."""

import io
import logging
import os
from contextlib import suppress
from pathlib import Path
from time import monotonic
from typing import Any

from dotenv import dotenv_values
from pydantic_settings import BaseSettings, EnvSettingsSource

from surehand.core.project import project_holding, project_root
from surehand.errors import SkillError
from surehand.secrets.redaction import learn_variables
from surehand.store import Store, StoreError

logger = logging.getLogger("surehand")

_FRESH_SECONDS = 0.05
_AFTER_A_FAILURE = 5.0


class SettingSources:
    """`.env` and the vault, read again so often that a changed key is used by the next call."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._files = _dotenv_files(store)
        self._vault: dict[str, str] = {}
        self._text = ""
        self._dotenv: dict[str, str] = {}
        self.values: dict[str, str] = {}
        self.failure: StoreError | None = None
        self.fresh_until = 0.0

    def refresh(self) -> bool:
        """Whether anything changed. It blocks. While the store is down, what was read before stays in use."""
        try:
            self._vault = self._store.vault.values() if self._store.exists else {}
            self.failure = None
        except StoreError as error:
            logger.warning("The vault cannot be read. %s", error)
            self.failure = error
        self._read_file()
        # An empty line in `.env`, as left by a template, must not hide the vault's value.
        written = {name: value for name, value in self._dotenv.items() if value or name not in self._vault}
        before, self.values = self.values, self._vault | written
        self.fresh_until = monotonic() + (_AFTER_A_FAILURE if self.failure else _FRESH_SECONDS)
        return before != self.values

    def _read_file(self) -> None:
        try:
            text = next((file.read_text("utf-8-sig") for file in self._files if file.is_file()), "")
        except UnicodeError:
            raise SkillError("The skill is not set up: save .env as UTF-8.", "unavailable", retryable=False) from None
        except OSError as error:
            message = f"The skill is not set up: .env cannot be read ({error.strerror})."
            raise SkillError(message, "unavailable", retryable=False) from None
        if text != self._text:
            values = dotenv_values(stream=io.StringIO(text))
            self._text, self._dotenv = text, {name: value for name, value in values.items() if value is not None}
            learn_variables(self._dotenv, source=id(self))

    def places(self) -> str:
        """Where settings are looked for. It holds paths, so it is for the log and not for a model."""
        read = next((str(file) for file in self._files if file.is_file()), None)
        file = read or f"{' or '.join(map(str, self._files))} (no such file)"
        return f"the environment, {file} and the vault"

    def build(self, kind: type[BaseSettings]) -> Any:
        """Make a settings object, with its own rules for prefixes, aliases and nesting."""
        if not self.values:
            return kind()
        source = EnvSettingsSource(kind)
        fold = str if source.case_sensitive else str.lower
        found = {fold(name): value for name, value in (self.values | dict(os.environ)).items()}
        source.env_vars = {name: value for name, value in found.items() if value or not source.env_ignore_empty}
        return kind(**source())


def _dotenv_files(store: Store) -> list[Path]:
    """The first that exists is read. A store in `.surehand/` names its project, wherever the process was started.

    Where the skills are has no say, since their folder may have come from somebody else.
    """
    projects = [project_root(store.folder)]
    with suppress(StoreError):  # Reading the vault reports it.
        if store.url and (file := store.database.file) and (named := project_holding(file)):
            projects.insert(0, named)
    return [project / ".env" for project in dict.fromkeys(projects)]
