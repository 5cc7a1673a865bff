"""Skills as `SKILL.md` folders, which tell a coding agent how to use them through `surehand call`."""

import json
import os
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from surehand.core.names import wire_name
from surehand.core.project import project_root
from surehand.core.skill import Skill
from surehand.folders.discovery import would_load_exports
from surehand.folders.documents import read_text
from surehand.folders.instructions import is_instructions
from surehand.folders.problems import FileProblem
from surehand.schema.canonical import DEFS, Schema
from surehand.sharing.archive import checksum
from surehand.text import clip

_CHECKSUM = re.compile(r'^  surehand-checksum: "(\w*)"$', re.MULTILINE)
_SAMPLES = {
    "date": "2027-01-31",
    "date-time": "2027-01-31T09:00:00Z",
    "time": "09:00:00",
    "duration": "PT1H",
    "email": "name@example.com",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_ANSWERS = (
    "With exit status 0, the value is printed as JSON. Otherwise standard error has a code and a message. "
    "After `invalid_arguments`, mend the arguments as the message says and call again."
)
_WRITES = (
    "This skill changes things, so never run it just to try it. Add `--key` and a new unique text after `call`; "
    "a repeat with the same key does not act twice. After `outcome_unknown`, do not repeat the call: tell the user."
)
_APPROVAL = "After `approval_required`, ask the user to approve the call, then repeat it. Never approve it yourself."
_INSTRUCTIONS = "Start with `{}`: the value's `text` holds instructions to follow. Its `next` gives the following page."


class ExportRefused(Exception):
    """Nothing was written."""


def export_skills(
    skills: Iterable[Skill],
    wanted: Iterable[Skill],
    target: Path,
    *,
    sources: Sequence[str],
    roles: Sequence[str] = (),
    force: bool = False,
) -> dict[str, Path]:
    """Write a folder for each of the `wanted` among `skills`, and return its `SKILL.md` by the skill's name.

    Args:
        sources: Where `surehand call` finds the skills.
        roles: The roles that it calls with.
        force: Whether to replace files that were edited, or that no export wrote.
    """
    skills, root = list(skills), project_root().resolve()
    for source in (Path(each).expanduser() for each in sources):
        if source.is_dir() and would_load_exports(source.resolve(), Path(os.path.realpath(target))):
            raise ExportRefused(f"{target} is in the source, so each skill would load twice. Try .agents/skills.")
    names = _folder_names(skills)
    origins = {Path(skill.origin[0]).resolve() for skill in skills if skill.origin}
    options = [word for source in sources for word in ("-s", _from(root, source))]
    options += [word for role in roles for word in ("--role", role)]
    files, texts = {}, {}
    for skill in wanted:
        file = files[skill.name] = target / names[skill.name] / "SKILL.md"
        if file.resolve() in origins:
            raise ExportRefused(f"{file} is a skill's own file. Export to a folder outside the source.")
        texts[file] = _signed(_head(skill, file.parent.name) + _body(skill, options, root, file.parent.resolve()))
    if not force and (edited := [str(file) for file in texts if os.path.lexists(file) and not _is_untouched(file)]):
        raise ExportRefused(f"Nothing was written. These have local edits, which --force replaces: {', '.join(edited)}")
    for file, text in texts.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f".SKILL.md.{os.getpid()}")
        draft.write_bytes(text.encode())
        draft.replace(file)
    return files


def _folder_names(skills: list[Skill]) -> dict[str, str]:
    """Names in `a-z0-9-`. Those that would be the same get a digest."""
    plain = {s.name: "-".join(re.findall(r"[a-z0-9]+", wire_name(s.name).lower())) or "skill" for s in skills}
    uses = Counter(plain.values())
    return {
        name: short if uses[short] == 1 or short == name else f"{short[:55].rstrip('-')}-{_digest(name)[:8]}"
        for name, short in plain.items()
    }


def _from(root: Path, source: str) -> str:
    """A source as it is named from the project's root, so that the file also works in another checkout."""
    path = Path(source).expanduser()
    if not path.exists():
        return source
    path = path.resolve()
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _head(skill: Skill, name: str) -> str:
    when = f"Use when: {'; '.join(skill.use_when)}" if skill.use_when else ""
    # Anthropic's products refuse angle brackets here.
    description = " ".join(f"{skill.description} {when}".split()).replace("<", "＜").replace(">", "＞")
    version = f"  version: {_quoted(skill.version)}\n" if skill.version else ""
    return (
        f"---\nname: {_quoted(name)}\ndescription: {_quoted(clip(description, 1023))}\n"
        "compatibility: Needs a shell, the surehand command and the project that defines the skill.\n"
        f'metadata:\n{version}  surehand-checksum: ""\n---\n\n'
    )


def _quoted(text: str) -> str:
    quoted: str = yaml.safe_dump(text, default_style='"', allow_unicode=True, width=10**9).strip()
    return re.sub("-(?=--)", r"\\x2d", quoted)  # Some readers end the front matter at any ---, even inside quotes.


def _body(skill: Skill, options: list[str], root: Path, folder: Path) -> str:
    name = skill.name if re.fullmatch(r"\w[\w.-]*", skill.name) else wire_name(skill.name)
    command = shlex.join(["surehand", "call", *options, name, "-"])
    if folder.is_relative_to(root):
        place = f" in the project's root (`{Path(os.path.relpath(root, folder)).as_posix()}` from this file's folder)"
    else:
        place, command = "", f"cd {shlex.quote(str(root))} && {command}"
    notes = {"Deprecated": [skill.deprecated or ""], "Use when": skill.use_when, "Avoid when": skill.avoid_when}
    notes["Requests that it serves"] = skill.examples
    parts = [
        f"# {_prose(skill.name)}",
        _prose(skill.description),
        *(f"{label}: {_prose('; '.join(texts))}" for label, texts in notes.items() if any(texts)),
        "## Call it",
        f"Run this{place}, with your own values in place of the sample ones:",
        f"```sh\n{command} <<'JSON'\n{_json(_sample(skill.schema, skill.schema))}\nJSON\n```",
        _ANSWERS,
        _WRITES if skill.effect == "write" else "",
        _APPROVAL if skill.approval else "",
        _INSTRUCTIONS if is_instructions(skill) else "",
        "## Arguments",
        f"```json\n{_json(skill.schema, 2)}\n```\n",
    ]
    return "\n\n".join(filter(None, parts))


def _prose(text: str) -> str:
    """Some agents run what follows !` or ```! in a skill, and an open fence would swallow the rest of the file."""
    lines = "\n".join(clip(text, len(text)).splitlines())
    return re.sub(r"(?<=!)`|`(?=``)|(?<=``)`|~(?=~~)", r"\\\g<0>", lines)


def _json(value: Any, indent: int | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent).replace("`", r"\u0060")


def _sample(schema: Any, root: Schema, followed: tuple[str, ...] = ()) -> Any:
    """A value of the right shape, with only what is required. It may not meet a pattern or a rule across fields."""
    if not isinstance(schema, dict) or (reference := schema.get("$ref")) in followed:
        return None
    for given in (*(schema.get(key) for key in ("examples", "enum")), [schema.get("const")], [schema.get("default")]):
        if isinstance(given, list) and given and given[0] is not None:
            return given[0]
    if reference:
        return _sample(root.get("$defs", {}).get(reference.removeprefix(DEFS)), root, (*followed, reference))
    if "properties" not in schema and (choices := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")):
        return _sample(choices[0], root, followed)
    kind = schema.get("type", "object" if "properties" in schema else "string")
    match kind[0] if isinstance(kind, list) else kind:
        case "object":
            fields = schema.get("properties", {})
            return {name: _sample(fields.get(name, {}), root, followed) for name in schema.get("required", ())}
        case "array":
            items = schema.get("prefixItems") or [schema.get("items", {})]
            return [_sample(item, root, followed) for item in items]
        case "integer" | "number":
            return min(schema.get("minimum", schema.get("exclusiveMinimum", 0) + 1), schema.get("maximum", 2**53))
        case "string":
            return _SAMPLES.get(schema.get("format", ""), "text")
    return False if "boolean" in kind else None


def _digest(text: str) -> str:
    return checksum(text.encode())[:16]


def _signed(text: str) -> str:
    """The text with a checksum of all else in it, by which a later export knows that nobody has edited it."""
    return _CHECKSUM.sub(f'  surehand-checksum: "{_digest(_CHECKSUM.sub("", text, 1))}"', text, 1)


def _is_untouched(file: Path) -> bool:
    with suppress(FileProblem):
        text = read_text(file)
        return bool(_CHECKSUM.search(text)) and _signed(text) == text
    return False
