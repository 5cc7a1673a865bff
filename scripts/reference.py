"""Write docs/reference.md from the code. With --check, only say whether it is current."""

import dataclasses
import inspect
import pkgutil
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_origin

import click

import surehand
from surehand.cli import main

PAGE = Path(__file__).parent.parent / "docs/reference.md"

# The public names outside the package's top level, by module.
MODULES = {
    "adapters.agent_framework": "middleware tools",
    "adapters.autogen": "tools workbench client",
    "adapters.functions": "functions async_functions",
    "adapters.langchain": "tools",
    "adapters.langchain_agent": "middleware",
    "adapters.mcp": "mcp_skills",
    "adapters.openai_agents": "tools model",
    "adapters.openapi": "openapi_skills",
    "adapters.pydantic_ai": "toolset capability",
    "checks.lint": "lint Choices Finding",
    "serve": "create_app OpenID",
    "store.records": "Filter",
    "testing": "fuzz FuzzFailure Clock ScriptedModel",
}

# Names whose arguments a page of the manual explains. The reference links to that page and does not repeat it.
EXPLAINED = {
    "access.md": "AllowList Approval",
    "agent.md": "Answer",
    "calling.md#limits": "Limits",
    "code-mode.md": "CodeMode",
    "defining.md#options": "Skill skill",
    "deployment.md#sign-in-with-openid-connect-and-oauth": "OpenID",
    "dialogue.md": "Dialogue Turn",
    "existing-app.md": "PerCall",
    "integrations.md": "middleware tools workbench functions",
    "lint.md#ignoring": "Choices",
    "openapi.md": "openapi_skills",
    "resilience.md": "Cache RateLimit",
    "search.md": "Router",
    "store.md": "Store",
    "workflows.md": "Workflow",
}

# The members that users may rely on. All others are for the package's own use.
MEMBERS = {
    "Agent": "from_config run resume stream",
    "Clock": "set advance applied",
    "CodeMode": "tools",
    "Context": "zone local_now call_id key progress call submit",
    "DateRange": "days",
    "Dialogue": "understand reply forget",
    "Job": "has_ended to_dict",
    "Jobs": "submit get list cancel wait",
    "Media": "text base64 data_url",
    "Result": "timestamp text unwrap to_dict to_json",
    "Router": "search route explain tools",
    "Skill": "from_schema with_options output_schema",
    "SkillSet": "load reload watch store add merge filter select map visible tools call prepare answer"
    " has_untrusted note_request override aclose",
    "Store": "keys.unknown keys.settle approvals.pending approvals.get approvals.decide records.find records.summarise"
    " vault.set vault.remove vault.names vault.rotate tokens.create tokens.all tokens.revoke close",
    "Worker": "interrupt",
    "Workflow": "skill mermaid",
}

# Parameters and attributes that only the package itself sets.
INTERNAL = {
    "Call": "ended",
    "Context": "running",
    "Skill": "graph origin forwards program",
    "SkillSet": "upstreams revision",
    "SkillSet.add": "calling",
    "Terms": "path at cron repairs",
    "lint": "tokens",
}

# Users are given these and never make one, so no signature is shown.
GIVEN = {"Answer", "ApprovalRequest", "Call", "Finding", "FuzzFailure", "Job", "Result", "Skill", "Turn"}

HEAD = """\
# Reference

`make reference` writes this page from the code. Names and members that are not here or in the manual may change.

## Python

These are imported from `surehand`, as are [`Inject`](defining.md#context-and-inject) and the skills
[`job_status`, `cancel_job`](jobs.md#background-skills) and [`read_result`](results.md#long-results).
"""

SHARED = {"--source SOURCE", "--store URL", "--json"}

COMMAND = """\
## Command

`surehand SUBCOMMAND --help` explains each option. Most subcommands also take
[`--source`, `--store` and `--json`](command.md).
"""


def is_internal(owner: str, name: str) -> bool:
    return name == "self" or name.startswith("_") or name in INTERNAL.get(owner, "").split()


def signature(owner: str, function: Any) -> str:
    """Parameters and their defaults, without types. A default too long to read is left out."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return ""
    shown = []
    for parameter in parameters:
        if is_internal(owner, parameter.name):
            continue
        default = parameter.default
        if default is not parameter.empty and re.search(r"<|.{40}", repr(default)):
            default = ...
        shown.append(parameter.replace(annotation=parameter.empty, default=default))
    return str(inspect.Signature(shown)).replace("Ellipsis", "...").replace("datetime.", "")


def prose(owner: str, thing: Any) -> str:
    """A docstring, with its arguments and attributes as one list."""
    text = re.sub(r"\n {8}", " ", inspect.getdoc(thing) or "")
    text = re.sub(r"\nReturns:\n {4}(\w)", lambda found: f"\nIt returns, {found[1].lower()}", text)
    text = re.sub(r"(?m)^(Args|Attributes):\n", "", text)
    lines = []
    for line in text.splitlines():
        entry = re.match(r" {4}(\w+):(.*)", line)
        if not entry:
            lines.append(line)
        elif not is_internal(owner, entry[1]):
            lines.append(f"- `{entry[1]}`:{entry[2]}")
    return "\n".join(lines).strip()


def summary(docstring: str | None) -> str:
    """The first paragraph, on one line."""
    return inspect.cleandoc(docstring or "").partition("\n\n")[0].replace("\n", " ")


def member(owner: str, kind: type, name: str) -> str:
    """A list item for one method or property, which names the method's sync twin too."""
    part, _, attribute = name.rpartition(".")
    holder = getattr(surehand.Store("sqlite://"), part) if part else kind
    target = getattr(holder, attribute)
    usage = name + signature(f"{owner}.{name}", target)
    if inspect.iscoroutinefunction(target):
        usage = f"await {usage}"
    twin = "close" if name == "aclose" else f"{name}_sync"
    also = f", `{twin}`" if hasattr(kind, twin) else ""
    return f"- `{usage}`{also}: {summary(inspect.getdoc(target))}"


def describe(name: str, thing: Any, heading: str) -> Iterator[str]:
    yield f"### {heading}\n"
    usage = "" if name in GIVEN else signature(name, thing)
    if usage:
        yield f"`{name}{usage}`\n"
    guide = next((page for page, names in EXPLAINED.items() if name in names.split()), None)
    if guide:
        yield f"{summary(inspect.getdoc(thing))} [Guide]({guide})\n"
    else:
        yield prose(name, thing) + "\n"
    if name in GIVEN and name != "Skill" and dataclasses.is_dataclass(thing):
        fields = [field.name for field in dataclasses.fields(thing) if not is_internal(name, field.name)]
        yield f"Fields: `{', '.join(fields)}`.\n"
    if name in MEMBERS:
        yield "Members:\n"
        yield "\n".join(member(name, thing, each) for each in MEMBERS[name].split()) + "\n"


def top_level() -> Iterator[str]:
    for name in surehand.__all__:
        thing = getattr(surehand, name)
        if not get_origin(thing):  # An alias such as `Inject` has only typing's docstring.
            yield from describe(name, thing, name)


def modules() -> Iterator[str]:
    yield "## Adapters, servers and test helpers\n"
    for module, names in MODULES.items():
        for name in names.split():
            thing = pkgutil.resolve_name(f"surehand.{module}:{name}")
            yield from describe(name, thing, f"surehand.{module}.{name}")


def subcommands(command: click.Command, parent: click.Context | None = None) -> Iterator[click.Context]:
    context = click.Context(command, parent, command.name if parent else "surehand")
    if not isinstance(command, click.Group):
        yield context
        return
    for name in command.list_commands(context):
        inner = command.get_command(context, name)
        if inner:
            yield from subcommands(inner, context)


def flags(context: click.Context) -> list[str]:
    """Each option as it is typed, such as `--at TIME`."""
    found = []
    for option in context.command.params:
        record = option.get_help_record(context) if isinstance(option, click.Option) else None
        if record:
            found.append(record[0].rpartition(", ")[2].replace(" / ", "|").replace("INTEGER RANGE", "N"))
    return found


def commands() -> Iterator[str]:
    yield COMMAND
    for context in subcommands(main):
        arguments = context.command.collect_usage_pieces(context)[1:]
        options = [f"[{flag.replace(' ', '=')}]" for flag in flags(context) if flag not in SHARED]
        usage = " ".join([context.command_path, *arguments, *options])
        yield f"- `{usage}`\\\n  {summary(context.command.help)}"
    yield ""


def page() -> str:
    return "\n".join([HEAD, *top_level(), *modules(), *commands()])


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(page(), "utf-8", newline="\n")
    elif PAGE.read_text("utf-8") != page():
        sys.exit("docs/reference.md is out of date. Run `make reference`.")
