import json
import os
import sys
from pathlib import Path

from surehand import SkillSet

PLAIN = str(Path(__file__).with_name("plain_server.py"))


def server(*words, **entry):
    return {"command": sys.executable, "args": ["-S", PLAIN, *words], **entry}


def save(*rules, servers=None, **more):
    Path("gateway.json").write_text(
        json.dumps({"mcpServers": servers or {"shop": server()}, "rules": rules, **more}, indent=1)
    )
    return "gateway.json"


def load(*rules, **file):
    return SkillSet.load(save(*rules, **file))


def names(skills):
    return [skill.name for skill in skills]


def causes(skills):
    return [problem.cause for problem in skills.problems]


def calls():
    return [json.loads(line) for line in Path("calls").read_text().splitlines()] if Path("calls").exists() else []


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True
