"""An eval file as pytest sees it: one test a case."""

from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytest

from surehand.checks.evals import Case, Runner, find_cases, is_eval_file
from surehand.errors import DefinitionError
from surehand.runtime.loops import wait_for
from surehand.secrets.redaction import redact
from surehand.skillset import SkillSet
from surehand.testing.sandbox import project_skills, temporary_store
from surehand.text import clip


class _Catalogue:
    """The skills of some sources, loaded and indexed once for all of a run's cases."""

    def __init__(self, config: pytest.Config, sources: list[str]) -> None:
        stack = ExitStack()
        config.add_cleanup(stack.close)
        self.folder = Path(stack.enter_context(TemporaryDirectory(prefix="surehand-")))
        with temporary_store(self.folder) as store:
            self.skills = stack.enter_context(project_skills(config, sources, store))

    @cached_property
    def runner(self) -> Runner:
        return Runner(self.skills)


_CATALOGUES = pytest.StashKey[dict[tuple[str, ...], _Catalogue]]()


class EvalFile(pytest.File):
    def __init__(self, *, sources: list[str], **options: Any) -> None:
        super().__init__(**options)
        self._sources = sources

    def collect(self) -> Iterator[pytest.Item]:
        catalogues, key = self.config.stash.setdefault(_CATALOGUES, {}), tuple(self._sources)
        try:
            if not is_eval_file(self.path):
                return
            if key not in catalogues:
                catalogues[key] = _Catalogue(self.config, self._sources)
            cases = find_cases(catalogues[key].skills, self.path)
        except DefinitionError as error:
            raise self.CollectError(redact(str(error))) from None
        taken = set()
        for number, case in enumerate(cases, 1):
            name = clip(redact(" ".join(case.name.replace("::", ":").split())), 100)
            name = f"{name} #{number}" if name in taken else name
            taken.add(name)
            yield EvalCase.from_parent(self, name=name, case=case, catalogue=catalogues[key])


class EvalCase(pytest.Function):
    """A function, so that autouse fixtures apply, and with them the fakes that they inject."""

    def __init__(self, *, case: Case, catalogue: _Catalogue, **options: Any) -> None:
        def test(request: pytest.FixtureRequest) -> None:
            own = request.getfixturevalue("skills") if "skills" in request.fixturenames else None
            with temporary_store(catalogue.folder):
                outcome = wait_for((Runner(own) if isinstance(own, SkillSet) else catalogue.runner).run(case))
            if not outcome.passed:
                place = f"{self.location[0]}:{case.line}"
                pytest.fail(f"{place}: {outcome.explanation}\n(Run with the router and dialogue, not a model.)", False)

        super().__init__(callobj=test, **options)
        self._line = case.line

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.name
