"""`surehand show`."""

import click

from surehand.arguments.explain import expected
from surehand.cli.loading import loaded
from surehand.cli.options import Source, json_option, source_option
from surehand.cli.output import print_json, print_table, printable, skill_data
from surehand.schema.shape import Shape
from surehand.text import dumps


@click.command("show")
@click.argument("name")
@source_option
@json_option
def command(name: str, source: Source, as_json: bool) -> None:
    """Show one skill and its parameters."""
    with loaded(source) as skills:
        try:
            skill = skills[name]
        except KeyError as error:
            raise click.ClickException(error.args[0]) from None
    if as_json:
        print_json(
            skill_data(skill) | {"output_schema": skill.output_schema, "graph": skill.graph and skill.graph.mermaid()}
        )
        return
    title = " ".join(filter(None, (skill.name, skill.version, f"({skill.effect})")))
    click.echo(printable(f"{title}\n\n{skill.description}\n"))
    notes = {
        "Use when": skill.use_when,
        "Avoid when": skill.avoid_when,
        "Examples": skill.examples,
        "Tags": skill.tags,
        "Roles": skill.roles,
        "Untrusted": ["all of the result"] if skill.untrusted is True else skill.untrusted or (),
        "Targets": skill.targets or (),
        "Requires": skill.requires,
        "Deprecated": [skill.deprecated] if skill.deprecated else (),
    }
    for label, texts in notes.items():
        if texts:
            click.echo(printable(f"{label}: {'; '.join(texts)}\n"))
    shape = Shape(skill.schema)
    defaults = {name: dumps(value) for name, value in shape.defaults.items()} | dict.fromkeys(
        shape.required, "required"
    )
    rows = [
        (name, expected(f), defaults.get(name), f.schema.get("description")) for name, f in shape.properties.items()
    ]
    if rows:
        print_table(("Parameter", "Takes", "Default", "Description"), rows)
    if skill.graph:
        click.echo(f"\n```mermaid\n{skill.graph.mermaid()}\n```")
