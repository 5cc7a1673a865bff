"""SKILL.md skills, through the skills extension."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcp.extensions.skills.catalog import SkillCatalog, SkillDefinition
from mcp.extensions.skills.types import MAX_RESOURCES_PER_SKILL, MAX_TOTAL_SIZE

from surehand.calling.faults import logger
from surehand.core.context import Context
from surehand.core.names import wire_name
from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.folders.contents import list_files
from surehand.folders.instructions import is_instructions, read_front_matter
from surehand.runtime.threads import in_thread
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet

_LONGEST_DESCRIPTION = 1024


class Catalogs:
    """What each caller may see. The files are read at the first request after a load, so that digests stay true."""

    def __init__(self, skills: SkillSet) -> None:
        self._skills = skills
        self._revision = skills.revision
        self._made: dict[tuple[Skill, ...], SkillCatalog] = {}

    async def of(self, context: Context) -> SkillCatalog:
        if self._revision != self._skills.revision:
            self._revision, self._made = self._skills.revision, {}
        made, visible = self._made, tuple(filter(is_instructions, self._skills.visible(context)))
        if visible not in made:
            made[visible] = await in_thread(partial(_catalog, visible))
        return made[visible]


def _catalog(skills: tuple[Skill, ...]) -> SkillCatalog:
    found: dict[str, SkillCatalog] = {}
    for skill in skills:
        name = "-".join(re.findall(r"[a-z0-9]+", wire_name(skill.name).lower()))
        try:
            if name in found:
                raise ValueError(f"Another skill is served as {name!r}.")
            found[name] = _read(skill, name)
        except (ValueError, OSError, DefinitionError) as error:
            logger.warning("%s is served as a tool only. %s", skill.name, redact(str(error)))
    return SkillCatalog(*found.values())


def _read(skill: Skill, name: str) -> SkillCatalog:
    assert skill.origin is not None
    main = Path(skill.origin[0])
    paths = {each: main.parent / each for each in list_files(main.parent) if (main.parent / each).is_file()}
    if len(paths) > MAX_RESOURCES_PER_SKILL or sum(path.stat().st_size for path in paths.values()) > MAX_TOTAL_SIZE:
        raise ValueError(f"It has more than {MAX_RESOURCES_PER_SKILL} files or {MAX_TOTAL_SIZE // 2**20} MiB.")
    files = {each: _redacted(path.read_bytes()) for each, path in paths.items()}
    with suppress(ValueError):
        return SkillCatalog({f"{name}/{each}": content for each, content in files.items()})
    # A host may refuse the whole list for one front matter that is not strictly valid, so this one is written anew.
    files.pop(main.name, None)
    description, body = redact(skill.description)[:_LONGEST_DESCRIPTION], redact(read_front_matter(main).body)
    return SkillCatalog(SkillDefinition(name=name, description=description, instructions=body, files=files))


def _redacted(content: bytes) -> bytes:
    try:
        return redact(content.decode()).encode()
    except UnicodeDecodeError:
        return content
