"""A message that goes on from the last sum: "times 3", 再加5, "what about 20%?"."""

import re

_NUMBER = r"[\d.零一二两三四五六七八九十百千万]+"
_LEAD = r"(?:(?:and|now|then|ok|what's|what is|(?:what|how) about|that|it),? |那|再|然后|把?结果|[换改]成)*"
_TAIL = r"(?: to that| from that|呢|[是等]于?(?:多少|几))?[?。]?"
_STEP = re.compile(
    rf"{_LEAD}(?P<sign>[-+*/×÷^x]|plus|minus|times|add|subtract|multipl\w+|divided?|加上?|减去?|乘以?|除以)"
    rf"(?: that| it)?(?: by)? ?(?P<number>{_NUMBER}%?){_TAIL}"
)
_OPERAND = re.compile(rf"{_LEAD}(?P<number>{_NUMBER}%?){_TAIL}")
_SHARE = re.compile(rf"{_LEAD}(?P<number>{_NUMBER}%) of (?:that|it)\??")
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


def continued(last: str, folded: str) -> str | None:
    """The whole new expression. None if the message is no such thing, and empty if it is unclear what it changes."""
    if step := _STEP.fullmatch(folded):
        return f"({last}) {_SIGNS.get(step['sign'][:3], step['sign'])} {step['number']}"
    if share := _SHARE.fullmatch(folded):
        return f"({last}) * {share['number']}"
    if not (operand := _OPERAND.fullmatch(folded)):
        return None
    replaced, count = re.subn(rf"{_NUMBER} ?(?:%|percent)", operand["number"], last)
    return replaced if count == 1 and operand["number"].endswith("%") else ""
