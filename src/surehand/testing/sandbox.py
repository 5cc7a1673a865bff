"""A project's skills, kept away from the project's store."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from surehand.core.project import project_root, project_settings
from surehand.errors import DefinitionError
from surehand.folders.python import MissingSource
from surehand.skillset import SkillSet
from surehand.store import Store


@contextmanager
def temporary_store(folder: Path) -> Iterator[Store]:
    """In a file, since a store in memory cannot hold jobs. Programs that the test starts use it too."""
    url = f"sqlite:///{folder / 'store.db'}"
    with pytest.MonkeyPatch.context() as patch, closing(Store(url)) as store:
        patch.setenv("SUREHAND_STORE", url)
        patch.setenv("SUREHAND_MASTER_KEY_FILE", str(folder / "master.key"))
        patch.delenv("SUREHAND_MASTER_KEY", raising=False)
        patch.delenv("SUREHAND_REDIS", raising=False)  # Else tests would use up the real rate limits.
        yield store


@contextmanager
def project_skills(config: pytest.Config, sources: Sequence[str], store: Store) -> Iterator[SkillSet]:
    """The store takes the place of any that the sources name. A broken folder is an error, and is not just left out."""
    __tracebackhide__ = True
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "path", [*sys.path, str(project_root(config.rootpath))])  # As with the command.
        try:
            skills = SkillSet.load(
                *sources, scripts=project_settings(config.rootpath).get("scripts", False), store=store
            )
        except MissingSource as error:
            raise MissingSource(f"{error} Say where the skills are with source in [tool.surehand].") from None
        with skills:
            if skills.problems:
                raise DefinitionError("\n".join(map(str, skills.problems)))
            for route in skills._each():
                route.memory = {}  # An installed module's set outlives the test, with its rates and writes in doubt.
            yield skills
