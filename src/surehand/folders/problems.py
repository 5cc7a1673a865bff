"""What is wrong with a file, and where."""

import os

from surehand.errors import DefinitionError


class FileProblem(DefinitionError):
    """A file that could not be loaded. `SkillSet.problems` lists them.

    Attributes:
        file: Its path.
        line: Counted from 1.
        cause: What is wrong there.
    """

    def __init__(self, file: str | os.PathLike[str], line: int, cause: str) -> None:
        super().__init__(os.fspath(file), line, cause)
        self.file, self.line, self.cause = os.fspath(file), line, cause

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.cause}"
