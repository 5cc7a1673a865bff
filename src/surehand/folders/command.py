"""The handler of a `command:` skill."""

import json
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from surehand.core.context import Context
from surehand.core.handler import Inject
from surehand.errors import SkillError
from surehand.folders.processes import Ended, ProgramFailed, environment, run_program
from surehand.text import dumps


def command_handler(argv: Sequence[str], folder: str, env_names: Sequence[str]) -> Callable[..., Awaitable[Any]]:
    """A handler that gives the program its arguments as JSON, and returns what it prints."""

    # The host's parameters have names that no schema would want for a field.
    async def run(_surehand_context: Context, **arguments: Any) -> Any:
        return _value(await run_program(argv, folder, environment(_surehand_context), dumps(arguments).encode()))

    async def run_with_settings(_surehand_context: Context, _surehand_settings: Any, **arguments: Any) -> Any:
        named = {
            name: secret.get_secret_value() for name, (_, secret) in zip(env_names, _surehand_settings, strict=True)
        }
        variables = environment(_surehand_context) | named
        return _value(await run_program(argv, folder, variables, dumps(arguments).encode()))

    if not env_names:
        return run
    run_with_settings.__annotations__["_surehand_settings"] = Inject[_settings(env_names)]  # type: ignore[misc]
    return run_with_settings


def _settings(names: Sequence[str]) -> type:
    """As a settings class, the variables are looked up, redacted and missed just as a Python skill's are."""
    from pydantic import Field, SecretStr, create_model
    from pydantic_settings import BaseSettings

    class Exact(BaseSettings, case_sensitive=True, env_ignore_empty=True):
        pass

    fields: Any = {f"variable_{at}": (SecretStr, Field(validation_alias=name)) for at, name in enumerate(names)}
    settings: type = create_model("Variables", __base__=Exact, **fields)
    return settings


def _value(ended: Ended) -> Any:
    try:
        value = _read(ended.output.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ProgramFailed(f"What the program printed is not UTF-8.\n{ended.errors}") from None
    if ended.status == 0:
        return value
    match value:
        case {"error": {"message": str(message)} as error} if ended.status > 0:  # Below zero, a signal ended it.
            raise SkillError(message, error.get("code") or "failed")
    raise ProgramFailed(f"The program ended with status {ended.status}.\n{ended.errors}")


def _read(text: str) -> Any:
    try:
        return json.loads(text, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError):
        return text.replace("\r\n", "\n").removesuffix("\n") or None


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number
