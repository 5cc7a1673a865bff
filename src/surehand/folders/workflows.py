"""A manifest with `steps`, usually called `workflow.yaml`."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from surehand.core.skill import Skill
from surehand.errors import DefinitionError
from surehand.folders.documents import Document
from surehand.workflow.graph import Mistake, Workflow


class FiledWorkflow(Workflow):
    """Its mistakes are reported at their lines."""

    def __init__(self, document: Document) -> None:
        self._document, data = document, document.data
        if "effect" in data:
            raise document.problem("A workflow's effect is the strongest of its steps'. Leave it out.", "effect")
        with self._located():
            given = {key: data[key] for key in ("parameters", "output", "concurrency") if key in data}
            super().__init__(data["steps"], **given)

    def linked(self, skill: Skill, skills: Mapping[str, Skill]) -> Skill:
        with self._located():
            return super().linked(skill, skills)

    @contextmanager
    def _located(self) -> Iterator[None]:
        try:
            yield
        except DefinitionError as error:
            raise self._document.problem(str(error), *error.place if isinstance(error, Mistake) else ()) from None
