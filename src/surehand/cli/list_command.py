"""`surehand list`."""

import click

from surehand.cli.common import json_option, loaded, print_json, print_table, skill_data, source_option


@click.command("list")
@source_option
@click.option("--tag", "tags", multiple=True, help="Only skills with this tag. Can be repeated.")
@json_option
def command(source: str | None, tags: tuple[str, ...], as_json: bool) -> None:
    """List the skills."""
    with loaded(source) as skills:
        listed = list(skills.filter(*tags) if tags else skills)
    if as_json:
        print_json([skill_data(skill) for skill in listed])
    else:
        rows = [(skill.name, skill.effect, skill.description.strip().splitlines()[0]) for skill in listed]
        print_table(("Skill", "Effect", "Description"), rows)
