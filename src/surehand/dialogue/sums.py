"""A message that goes on from the last sum: "times 3", 再加5, "what about 20%?"."""

import re

_NUMBER = r"[\d.零一二两三四五六七八九十百千万]+"
_LEAD = r"(?:(?:and|now|then|ok|what's|what is|(?:what|how) about|that|it),? |那|再|然后|把?结果|[换改]成)*"
_TAIL = r"(?: to that| from that|呢|[是等]于?(?:多少|几))?[?。]?"
_SIGN = r"[-+*/×÷^x]|plus|minus|times|add|subtract|multipl\w+|divided?|加上?|减去?|乘以?|除以"
_STEP = re.compile(rf"{_LEAD}(?P<sign>{_SIGN})(?: that| it)?(?: by)? ?(?P<number>{_NUMBER}%?){_TAIL}")
# Steps need a word between them, since "-3*4" is a sum of its own.
_THEN = re.compile(r"[, ]*(?:and then |then |然后再?|再)")
_OPERAND = re.compile(rf"{_LEAD}(?P<number>{_NUMBER}%?){_TAIL}")
_SHARE = re.compile(rf"{_LEAD}(?P<number>{_NUMBER}%) of (?:that|it)\??")
_SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_FUNCTIONS = {
    "round|四舍五入": "round({})",
    "round(?: that| it)? to (?:2|two) (?:decimals|decimal places|places)|保留[两二2]位小数": "round({}, 2)",
    "squared?|的?平方": "({})^2",
    "(?:the )?square root|开(?:平?方|根号)": "sqrt({})",
    "double|翻一?倍": "({}) * 2",
    "hal(?:f|ve)|的?一半": "({}) / 2",
}


def continued(last: str, folded: str) -> str | None:
    """The whole new expression. None if the message is no such thing, and empty if it is unclear what it changes."""
    parts = [folded] if _STEP.fullmatch(folded) else _THEN.split(folded)
    steps = [_STEP.fullmatch(part) for part in parts if part]
    if steps and all(steps):
        for step in filter(None, steps):
            last = f"({last}) {_SIGNS.get(step['sign'][:3], step['sign'])} {step['number']}"
        return last
    for words, function in _FUNCTIONS.items():
        if re.fullmatch(rf"{_LEAD}(?:{words})(?:(?: of)? (?:that|it))?{_TAIL}", folded):
            return function.format(last)
    if share := _SHARE.fullmatch(folded):
        return f"({last}) * {share['number']}"
    operand = _OPERAND.fullmatch(folded)
    if operand is None:
        return None
    replaced, count = re.subn(rf"{_NUMBER} ?(?:%|percent)", operand["number"], last)
    return replaced if count == 1 and operand["number"].endswith("%") else ""
