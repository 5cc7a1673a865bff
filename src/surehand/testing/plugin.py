"""The pytest plugin.

pytest loads it for every project on the machine. So it imports the rest only when asked, and nothing is autouse.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from surehand.skillset import SkillSet
    from surehand.store import Store
    from surehand.testing.clock import Clock
    from surehand.testing.scripted import Reply, ScriptedModel


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("surehand_source", "Where the skills are. Default: as for the surehand command.", type="linelist")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.Collector | None:
    if file_path.parent.name != "evals" or file_path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return None
    from surehand.testing.project import sources_for

    if not (sources := sources_for(file_path, parent.config)):
        return None
    from surehand.testing.eval_items import EvalFile

    return EvalFile.from_parent(parent, path=file_path, sources=sources)


@pytest.fixture
def skill_store(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Store]:
    """An empty store with a master key of its own. It is also the default store of any set that the test makes."""
    from surehand.testing.sandbox import temporary_store

    with temporary_store(tmp_path_factory.mktemp("surehand")) as store:
        yield store


@pytest.fixture
def skill_sources(pytestconfig: pytest.Config) -> list[str]:
    """What `skills` loads. Override it to test other skills than the project's."""
    from surehand.testing.project import sources_of

    return sources_of(pytestconfig)


@pytest.fixture
def skills(skill_sources: list[str], skill_store: Store, pytestconfig: pytest.Config) -> Iterator[SkillSet]:
    """The project's skills, loaded afresh, with a temporary store."""
    from surehand.testing.sandbox import project_skills

    with project_skills(pytestconfig, skill_sources, skill_store) as loaded:
        yield loaded


@pytest.fixture
def skill_clock() -> Iterator[Clock]:
    """A clock that stands still until it is set or advanced, for each call that gives no `now`."""
    from surehand.testing.clock import Clock

    with Clock().applied() as clock:
        yield clock


@pytest.fixture
def inject_fake(skills: SkillSet) -> Iterator[Callable[[Any, Any], Any]]:
    """`inject_fake(Mailer, fake)` has `Inject[Mailer]` supply the fake until the test ends, and returns it."""
    from surehand.testing.fakes import injected_as

    def inject(kind: Any, fake: Any) -> Any:
        for each in injected_as(skills, kind):
            stack.enter_context(skills.override(each, fake))
        return fake

    with ExitStack() as stack:
        yield inject


@pytest.fixture
def scripted_model() -> Iterator[Callable[..., ScriptedModel]]:
    """`scripted_model(*replies)` makes a model for `Agent`. It must be asked for exactly those replies."""
    from surehand.testing.scripted import ScriptedModel

    made: list[ScriptedModel] = []

    def make(*replies: Reply) -> ScriptedModel:
        made.append(ScriptedModel(*replies))
        return made[-1]

    yield make
    for model in made:
        model.assert_finished()
