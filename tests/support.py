"""What many tests share."""

import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from surehand import Skill, SkillSet, skill

ROOT = Path(__file__).parent.parent


async def echo(**arguments):
    return arguments


def from_fields(properties, required=(), **options):
    """A set whose one skill, `probe`, returns the arguments that it is given."""
    return from_schema({"type": "object", "properties": properties, "required": list(required)}, **options)


def from_schema(parameters, **options):
    options = {"effect": "read", "handler": echo} | options
    return SkillSet([Skill.from_schema(name="probe", description="Echo.", parameters=parameters, **options)])


def from_type(annotation, **options):
    """A set whose one skill, `probe`, returns its typed parameter `value`."""

    async def probe(value):
        """Echo."""
        return value

    probe.__annotations__ = {"value": annotation}
    return SkillSet([skill(probe, effect="read", **options)])


def python(*arguments, timeout=60, **options):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=timeout, **options)


def surehand(*arguments, **options):
    return python("-m", "surehand", *arguments, **options)


def write(files, root="skills"):
    """Make files from a mapping of paths to text or bytes, and return their root."""
    for name, content in files.items():
        file = Path(root, name)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
    return root
