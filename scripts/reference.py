"""Write docs/reference.md from the code. With --check, only say whether it is current."""

import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import get_origin

import click

import surehand
from surehand.cli import main

PAGE = Path(__file__).parent.parent / "docs/reference.md"


def commands(command: click.Command, parent: click.Context | None = None) -> Iterator[str]:
    context = click.Context(command, parent, command.name if parent else "surehand", terminal_width=110)
    if parent and not isinstance(command, click.Group):
        usage = " ".join(command.collect_usage_pieces(context)[1:])
        yield f"### {context.command_path} {usage}".rstrip() + f"\n\n{inspect.cleandoc(command.help or '')}\n"
        options = [each.get_help_record(context) for each in command.params if isinstance(each, click.Option)]
        rows = [[cell.replace("|", "\\|") for cell in option] for option in options if option]
        if rows:
            yield "\n".join(["| Option | |", "| --- | --- |", *(f"| `{flags}` | {text} |" for flags, text in rows), ""])
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            if inner := command.get_command(context, name):
                yield from commands(inner, context)


def signature(function: object) -> str:
    """Names and defaults. The types are in the editor's view of the code."""
    try:
        found = inspect.signature(function)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return ""
    bare = [each.replace(annotation=each.empty) for name, each in found.parameters.items() if name != "self"]
    is_long = re.compile(r"<|.{40}").search
    plain = [p.replace(default=...) if p.default is not p.empty and is_long(repr(p.default)) else p for p in bare]
    return str(inspect.Signature(plain)).replace("Ellipsis", "...")


def prose(thing: object) -> str:
    """A docstring, with its sections as lists."""
    text = re.sub(r"\n {8}", " ", inspect.getdoc(thing) or "")
    return re.sub(r"(?m)^ {4}(\w+):", r"- `\1`:", re.sub(r"(?m)^(Args|Attributes):$", r"\1:\n", text))


def names() -> Iterator[str]:
    for name in surehand.__all__:
        thing = getattr(surehand, name)
        is_ours = getattr(thing, "__module__", "").startswith("surehand") and not isinstance(thing, surehand.Skill)
        if not is_ours or get_origin(thing):  # An alias such as `Inject` has only typing's docstring.
            continue
        is_made_for_users = name in ("Answer", "Call", "Job", "Result", "Skill", "Turn", "skill")
        yield f"### {name}\n\n" + ("" if is_made_for_users else f"`{name}{signature(thing)}`\n\n") + f"{prose(thing)}\n"
        rows = []
        for member, value in vars(thing).items() if isinstance(thing, type) and name != "Call" else ():
            if not member.startswith("_") and isinstance(value, property | classmethod | staticmethod | type(names)):
                target = getattr(thing, member)
                wait = "await " * inspect.iscoroutinefunction(target)
                if first := prose(target).partition("\n\n")[0].replace("\n", " "):
                    rows.append(f"| `{wait}{member}{signature(target)}` | {first} |")
        if rows:
            yield "\n".join(["| Member | |", "| --- | --- |", *rows, ""])


def page() -> str:
    head = "# Reference\n\n`make reference` writes this page from the code.\n"
    python = (
        "## Python\n\nAll of these are imported from `surehand`. So are [`Inject`](defining.md), and the skills\n"
        "[`job_status` and `cancel_job`](jobs.md).\n"
    )
    return "\n".join([head, python, *names(), "## Command\n", *commands(main)])


if __name__ == "__main__":
    if "--check" not in sys.argv:
        PAGE.write_text(page(), "utf-8", newline="\n")
    elif PAGE.read_text("utf-8") != page():
        sys.exit("docs/reference.md is out of date. Run `make reference`.")
