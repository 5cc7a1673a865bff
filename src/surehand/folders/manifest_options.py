"""The options of `@skill`, as a manifest writes them."""

from typing import Any

from surehand.core.options import OPTION_NAMES, check_options
from surehand.core.policies import AllowList, Approval, Cache, RateLimit, Retry
from surehand.errors import ERROR_CODES, DefinitionError
from surehand.folders.documents import Document
from surehand.folders.python import Code

TEXTS = ("name", "description", "version", "schema_version", "roles", "examples", "use_when", "avoid_when", "tags")
_IN_CODE = ("input_model", "output_model", "summary", "say")


def read_options(document: Document, code: Code | None) -> dict[str, Any]:
    """With no `code`, what would need an import is left out. That will do for a skill that is only listed."""
    options = {}
    for name, value in document.data.items():
        if name in OPTION_NAMES or name in _IN_CODE:
            with document.at(name):
                options[name] = _option(name, value, code)
                if name not in _IN_CODE:
                    check_options({name: options[name]})
    return {name: value for name, value in options.items() if value is not None}


def _option(name: str, value: Any, code: Code | None) -> Any:
    if name in _IN_CODE:
        return code and code.find(value)
    if name == "guard":
        return [guard for each in _listed(value) for guard in _guards(each, code)]
    if name == "errors":
        return code and _errors(value, code)
    if not isinstance(value, dict):
        return value
    rest = {key: member for key, member in value.items() if key not in ("on", "when")}
    match name:
        case "retry":
            on = [_condition(condition, code) for condition in _listed(value.get("on", []))]
            return Retry(filter(None, on), **rest)
        case "approval":
            return Approval(when=code.find(value["when"]) if code and "when" in value else None, **rest)
        case "rate":
            return RateLimit(**value)
        case "cache":
            return Cache(**value)
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _guards(guard: Any, code: Code | None) -> list[Any]:
    if isinstance(guard, dict):
        return [AllowList(field, allowed) for field, allowed in guard["allow"].items()]
    return [code.find(guard)] if code else []


def _errors(value: str | dict[str, str], code: Code) -> Any:
    if isinstance(value, str):
        return code.find(value)
    if wrong := [each for each in value.values() if each not in ERROR_CODES]:
        raise DefinitionError(f"{wrong[0]} is not an error code. Use one of: {', '.join(ERROR_CODES)}.")
    return {code.find_exception(exception): each for exception, each in value.items()}


def _condition(condition: str, code: Code | None) -> Any:
    if condition in ERROR_CODES:
        return condition
    if condition.islower() and condition.isidentifier():
        raise DefinitionError(f"{condition} is not an error code. Use one of: {', '.join(ERROR_CODES)}.")
    return code and code.find_exception(condition)
