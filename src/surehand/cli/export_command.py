"""`surehand export`."""

from pathlib import Path

import click

from surehand.cli.loading import default_sources, loaded
from surehand.cli.options import Source, json_option, role_option, source_option
from surehand.cli.output import print_json, print_table
from surehand.core.context import Context
from surehand.sharing.export import ExportRefused, export_skills


@click.command("export")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--to", "target", required=True, metavar="DIR", type=click.Path(file_okay=False), help="Where they go.")
@click.option("--force", is_flag=True, help="Replace files that have local edits.")
@source_option
@role_option
@json_option
def command(
    names: tuple[str, ...], target: str, force: bool, source: Source, roles: tuple[str, ...], as_json: bool
) -> None:
    """Write skills as SKILL.md folders, for coding agents. With no NAME, all that the roles may see."""
    caller = Context(roles=roles)
    with loaded(source) as skills:
        try:
            wanted = [skills[name] for name in names] or skills.visible(caller)
        except KeyError as error:
            raise click.ClickException(error.args[0]) from None
    for skill in wanted:
        if not skill.allows(caller):
            raise click.ClickException(f"{skill.name} needs a --role: {' or '.join(skill.roles)}.")
    sources = source or default_sources()
    try:
        files = export_skills(skills, wanted, Path(target).expanduser(), sources=sources, roles=roles, force=force)
    except (ExportRefused, OSError) as error:
        raise click.ClickException(str(error)) from None
    if as_json:
        print_json([{"name": name, "file": str(file)} for name, file in files.items()])
    else:
        print_table(("Skill", "File"), files.items(), "No skill is listed for this caller. Name one, or a --role.")
