"""The `surehand` command. Each subcommand is a module here, imported only when it is used."""

import io
import sys
from importlib import import_module
from typing import Any

import click

from surehand.core.extras import MissingExtra
from surehand.errors import DefinitionError
from surehand.secrets.redaction import redact
from surehand.store import StoreError

COMMANDS = (
    "list",
    "show",
    "tools",
    "call",
    "find",
    "lint",
    "chat",
    "eval",
    "jobs",
    "worker",
    "serve",
    "dev",
    "mcp",
    "login",
    "pin",
    "tokens",
    "logs",
    "approvals",
    "unknown",
    "secrets",
    "schema",
    "export",
    "new",
    "pack",
    "add",
    "sync",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"{__name__}.{cmd_name}_command").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except (DefinitionError, MissingExtra, StoreError) as error:
            raise click.ClickException(redact(str(error))) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="surehand")
def main() -> None:
    """Define, run, test and serve the skills of LLM agents.

    Exit status: 0 fine, 1 the call or check failed, 2 wrong usage.
    """
