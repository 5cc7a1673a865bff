"""`surehand list`."""

import sys

import click

from surehand.cli.loading import loaded
from surehand.cli.options import Source, json_option, role_option, source_option
from surehand.cli.output import print_json, print_table, skill_data
from surehand.core.context import Context
from surehand.core.skill import Skill
from surehand.text import clip


@click.command("list")
@source_option
@click.option("--tag", "tags", multiple=True, help="Only skills with this tag. Can be repeated.")
@role_option
@click.option("--all", "everything", is_flag=True, help="Also the hidden skills, and those for other roles.")
@json_option
def command(source: Source, tags: tuple[str, ...], roles: tuple[str, ...], everything: bool, as_json: bool) -> None:
    """List the skills. The exit status is 1 if a folder could not be loaded."""
    with loaded(source) as skills:
        tagged = skills.filter(*tags) if tags else skills
    listed = list(tagged) if everything else tagged.visible(Context(roles=roles))
    if as_json:
        print_json([skill_data(skill) for skill in listed])
    else:
        print_table(("Skill", "Effect", "Description"), [(skill.name, skill.effect, _gist(skill)) for skill in listed])
        if hidden := len(tagged) - len(listed):
            click.echo(f"Hidden, or for other roles: {hidden}. Use --role or --all.", err=True)
    sys.exit(1 if skills.problems else 0)


def _gist(skill: Skill) -> str:
    return clip("(deprecated) " * bool(skill.deprecated) + skill.description.strip().splitlines()[0], 200)
