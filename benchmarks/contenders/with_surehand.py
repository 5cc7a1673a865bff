from collections.abc import Sequence

from contenders import Functions
from surehand import SkillSet, skill


class Tools:
    def __init__(self, functions: Functions) -> None:
        self.skills = SkillSet([skill(function) for function in functions])

    async def export(self) -> Sequence[object]:
        definitions: Sequence[object] = self.skills.tools("openai")
        return definitions

    async def call(self, name: str, arguments: str) -> str:
        result = await self.skills.call(name, arguments)
        return result.text
