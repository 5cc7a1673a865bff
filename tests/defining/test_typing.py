from pathlib import Path

from support import ROOT, python

PROGRAM = '''
from typing import Any, assert_type
from surehand import Context, Inject, Result, SkillSet, skill

@skill(effect="read")
def add(a: int, b: int = 1) -> int:
    """Add."""
    return a + b

@skill
async def greet(name: Inject[str], context: Context) -> str:
    """Greet."""
    return name.upper()

class Till:
    @skill
    def pay(self, amount: int) -> bool:
        """Pay."""
        return True

@skill(name="lookup")
class Lookup:
    def execute(self, parameters: dict[str, Any]) -> None: ...

async def main() -> None:
    assert_type(add(1, b=2), int)
    assert_type(add.name, str)
    assert_type(await greet("li", Context()), str)
    assert_type(Till().pay(1), bool)
    assert_type(Lookup(), Lookup)
    assert_type(await SkillSet([add, Lookup]).call("add", {"a": 1}), Result)
    add("1")  # type: ignore[arg-type]
    skill(effect="delete")  # type: ignore[call-overload]
'''


def test_signatures_survive_for_type_checkers():
    Path("program.py").write_text(PROGRAM)
    shared = ("--config-file", ROOT / "pyproject.toml", "--cache-dir", ROOT / ".mypy_cache")
    done = python("-m", "mypy", *shared, "program.py", timeout=300)
    assert done.returncode == 0, done.stdout
