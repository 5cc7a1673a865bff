"""`surehand list`."""

import click

from surehand.cli.loading import loaded
from surehand.cli.options import json_option, role_option, source_option
from surehand.cli.output import print_json, print_table, skill_data
from surehand.core.context import Context


@click.command("list")
@source_option
@click.option("--tag", "tags", multiple=True, help="Only skills with this tag. Can be repeated.")
@role_option
@click.option("--all", "everything", is_flag=True, help="Also the skills that need another role.")
@json_option
def command(source: str | None, tags: tuple[str, ...], roles: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """List the skills."""
    with loaded(source) as skills:
        tagged = skills.filter(*tags) if tags else skills
    listed = list(tagged) if everything else tagged.visible(Context(roles=roles))
    if as_json:
        print_json([skill_data(skill) for skill in listed])
        return
    rows = [(skill.name, skill.effect, skill.description.strip().splitlines()[0]) for skill in listed]
    print_table(("Skill", "Effect", "Description"), rows)
    if hidden := len(tagged) - len(listed):
        click.echo(f"Hidden for want of a role: {hidden}. Use --role or --all.", err=True)
