"""What the dialogue says, in Chinese and in English."""

import json
import re
from contextlib import suppress
from datetime import date, datetime
from typing import Any

from surehand.arguments.masking import MASKED
from surehand.core.result import Result
from surehand.core.skill import Skill
from surehand.dialogue.fields import Field, halves
from surehand.dialogue.tokens import Language, has_han
from surehand.text import clip

_LONGEST = 4000
_SENTENCES = {
    "unknown": ("抱歉，我没明白。", "Sorry, I did not understand. "),
    "skills": ("我可以：{}。", "I can do these: {}."),
    "welcome": ("不客气。", "You are welcome."),
    "unused": ("我处理不了“{}”。", 'I cannot take account of "{}". '),
    "offer": ("最接近的是：{}\n{}要这样做吗？（是/否）", "The nearest I can do: {}\n{}Shall I do that? (yes/no)"),
    "guess": ("“{}”是指{}吗？（是/否）", 'Do you mean "{}" as the {}? (yes/no)'),
    "too long": ("这条消息太长了，最多 {} 个字符。", "That message is too long. The limit is {} characters."),
    "again": ("我没明白。", "I did not understand that. "),
    "cancelled": ("好的，已取消。", "All right, cancelled."),
    "nothing waits": ("现在没有待办的请求。", "No request is waiting."),
    "too late": ("刚才的操作已经提交，不能在这里撤销。", "That has already been sent, and I cannot undo it here."),
    "which skill": ("你想要哪一个？", "Which do you mean?"),
    "which field": ("这是指哪一项？", "Which is that for?"),
    "ask": ("请告诉我{}。", "Please tell me the {}."),
    "ask choice": ("请选择{}：", "Which {}?"),
    "ask switch": ("{}：是还是否？", "{}: yes or no?"),
    "ambiguous": ("{}是哪一个？", "Which {} do you mean?"),
    "hour": ("具体几点？", "At what time?"),
    "day": ("具体哪一天？", "On which day?"),
    "unread": ("“{}”不能用作{}。", 'I cannot use "{}" as the {}. '),
    "least": ("最小是 {}。", "The least is {}. "),
    "most": ("最大是 {}。", "The most is {}. "),
    "confirm": ("请确认：{}\n{}要执行吗？（是/否）", "Please confirm: {}\n{}Shall I go ahead? (yes/no)"),
    "repeats": ("上一次操作已经提交，这会是新的一次。", "The earlier one has been sent, and this would be another. "),
    "no session": (
        "（没有 session_id，我记不住这段对话。）",
        "(With no session_id, I cannot remember this conversation.)",
    ),
    "done": ("已完成。", "Done."),
    "empty": ("没有结果。", "There is nothing to show."),
    "replayed": ("已经执行过，没有重复执行。", "That was already done, and was not repeated. "),
    "failed": ("没有成功：{}", "That did not work: {}"),
    "retry": ("回复“是”可以重试。", 'Say "yes" to try again.'),
    "approval_required": (
        "还没有执行，需要有人批准（编号 {}）。批准后请回复“是”。",
        'Nothing ran yet: a person must approve it (approval {}). Say "yes" once they have.',
    ),
    "outcome_unknown": (
        "无法确定是否已经执行（调用 {}）。请先核实，不要直接重试。",
        "I cannot tell whether that happened (call {}). Check before you ask again.",
    ),
    "none": ("无", "none"),
    "yes": ("是", "yes"),
    "no": ("否", "no"),
    "comma": ("、", ", "),
    "colon": ("：", ": "),
    "range": ("{} 至 {}", "{} to {}"),
}
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([\w.-]+)\}")


def say(language: Language, what: str, *parts: Any) -> str:
    return _SENTENCES[what][language == "en"].format(*parts)


def numbered(choices: tuple[str, ...]) -> str:
    return "".join(f"\n{number}. {choice}" for number, choice in enumerate(choices, 1))


def title(skill: Skill, language: Language) -> str:
    """The start of its description, in this language if it has both."""
    parts = halves(skill.description.strip().partition("\n")[0])
    part = next((each for each in parts if has_han(each) == (language == "zh")), parts[0])
    return clip(re.split(r"。|\. ", part)[0].rstrip("."), 80)


def shown(field: Field, value: Any, language: Language) -> str:
    """A value as it is read back: whole, and with a date's weekday."""
    if field.sensitive:
        return MASKED
    if isinstance(value, list):
        return say(language, "comma").join(shown(field, item, language) for item in value)
    if field.kind == "date-range" and isinstance(value, dict):
        return say(language, "range", value["start"], value["end"])
    if field.kind in ("date", "date-time") and isinstance(value, str):
        with suppress(ValueError):
            day = date.fromisoformat(value[:10])
            weekday = f"周{'一二三四五六日'[day.weekday()]}" if language == "zh" else f"{day:%a}"
            if field.kind == "date":
                return f"{day} ({weekday})"
            moment = datetime.fromisoformat(value)
            return f"{day} ({weekday}) {moment:%H:%M:%S}".removesuffix(":00") + f" UTC{moment.isoformat()[-6:]}"
    if field.kind == "choice":
        words = (word for word, choice in field.spellings if choice == value and has_han(word) == (language == "zh"))
        value = next(words, value)
    return _plain(value, language)


def outcome(skill: Skill, result: Result, arguments: dict[str, Any], language: Language) -> str:
    """What came of a call. `arguments` are masked."""
    if error := result.error:
        if error.code in ("approval_required", "outcome_unknown"):
            return say(language, error.code, error.approval_id or result.call_id)
        return say(language, "failed", error.message)
    value = json.loads(result.value_json)
    templates = {} if skill.background else skill.reply or {}
    text = None
    if template := templates.get(language) or next(iter(templates.values()), None):
        text = _filled(template, value, arguments, language)
    if not (text := text or result.message):
        text = _lines(json.loads(result.summary_json) if result.summary_json else value, language)
        text = (text or say(language, "empty")) if skill.effect == "read" else f"{say(language, 'done')}\n{text}"
    notice = say(language, "replayed") if result.replayed and skill.effect != "read" else ""
    return notice + clip(text.strip(), _LONGEST)


def _filled(template: str, value: Any, arguments: dict[str, Any], language: Language) -> str | None:
    """None if the template names something that this result does not have."""
    names = arguments | {"value": value, "arguments": arguments} | (value if isinstance(value, dict) else {})

    def part(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0][0]
        place: Any = names
        for step in found[1].split("."):
            place = place[int(step)] if isinstance(place, list) else place[step] if isinstance(place, dict) else None
        if place is None:
            raise LookupError
        if isinstance(place, list):
            return _lines(place, language) or say(language, "none")
        return _plain(place, language)

    try:
        return _PLACEHOLDER.sub(part, template)
    except (LookupError, ValueError):
        return None


def _plain(value: Any, language: Language) -> str:
    if isinstance(value, bool):
        return say(language, "yes" if value else "no")
    if isinstance(value, dict):
        colon = say(language, "colon")
        value = [f"{name}{colon}{_plain(member, language)}" for name, member in value.items() if member is not None]
    if isinstance(value, list):
        return say(language, "comma").join(_plain(item, language) for item in value)
    return "" if value is None else str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _lines(value: Any, language: Language) -> str:
    """One line for each member of an object, and for each row of a list."""
    if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        return "".join(f"\n- {_plain(item, language)}" for item in value)
    if isinstance(value, dict):
        members = ((name, member) for name, member in value.items() if member is not None)
        return "\n".join(
            f"{name}{say(language, 'colon')}{(_lines if isinstance(member, list) else _plain)(member, language)}"
            for name, member in members
        )
    return _plain(value, language)
