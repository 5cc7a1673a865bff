"""`surehand find`."""

import sys

import click

from surehand.cli.loading import loaded
from surehand.cli.options import Source, embed_option, json_option, role_option, source_option
from surehand.cli.output import print_json, print_table, printable
from surehand.core.context import Context


@click.command("find")
@click.argument("query", nargs=-1, required=True)
@click.option("-k", "limit", type=click.IntRange(1), default=5, show_default=True, help="The most skills to show.")
@embed_option
@role_option
@source_option
@json_option
def command(
    query: tuple[str, ...], limit: int, embed: str | None, roles: tuple[str, ...], source: Source, as_json: bool
) -> None:
    """Rank the skills for a request, and say why. The exit status is 1 if none fits."""
    text, context = " ".join(query), Context(roles=roles)
    from surehand.routing.router import Router  # Here, so that --help works without the extra.

    with loaded(source) as skills:
        router = Router(skills, embed)
    try:
        matches, choice = router.search(text, limit, context=context), router.route(text, context=context)
    except ValueError as error:
        raise click.BadParameter(str(error), param_hint="QUERY") from None
    rivals = [rival.name for rival in choice.rivals] if choice else []
    found = [
        {
            "name": each.name,
            "score": round(each.score, 3),
            "arguments": each.arguments,
            "why": router.explain(text, each.name),
        }
        for each in matches
    ]
    if as_json:
        print_json({"choice": choice and choice.name, "rivals": rivals, "matches": found})
    else:
        rows = [(each.name, f"{each.score:.2f}", "; ".join(router.explain(text, each.name))) for each in matches]
        print_table(("Skill", "Score", "Why"), rows)
        if rivals or not choice:
            click.echo(printable(f"A close call with {', '.join(rivals)}.") if rivals else "No skill fits.", err=True)
    sys.exit(0 if choice else 1)
