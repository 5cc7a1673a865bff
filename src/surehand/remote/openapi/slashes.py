"""Whether a document shows that a path parameter takes a slash, as GitLab's `group/project` does.

A slash is sent as `%2F`, but many servers decode that before they route. There the id `7/keys` reaches
`/users/7/keys`, which the document need not list. So a slash is sent only where the document gives a sign of it.
"""

import re
from typing import Any

from surehand.arguments.spelling import key_words
from surehand.remote.openapi.document import Node, as_list, as_mapping, as_text

_KINDS = frozenset({"path", "filepath", "url", "uri", "iri", "arn", "cidr"})
_LONGEST_TEXT = 1000
_NO_SIGN_IN_PATTERN = re.compile(r"\A/\^|\$/\w*\Z|\[\^(?:\\.|[^]\\])*+\]|\(\?![^)]*+\)")
_LINK = re.compile(r"https?://\S++|\]\([^)]*+\)|</\w++>|href=\S++")
_SIGN_IN_WORDS = re.compile(
    r"""url[- ]?encoded|%2F|\bslash|斜[杠线]|\b(?:ARN|CIDR)\b
    |\b(?:file|folder|directory|full|relative|absolute|or)\ ?path\b|\bpath\ (?:of|to)\b|(?:文件|目录|完整|相对)路径
    |[`"'][\w.:{}<>-]*+/|[}>]/|/[{<]  # A form, as in `owner/name` or {owner}/{name}.
    |(?:e\.g\.|example|such\ as|\blike|\bform(?:at)?|如)[\s:：,，]*+[\w.-]++/\w""",
    re.IGNORECASE | re.VERBOSE,
)
_DENIAL = re.compile(r"\b(?:no|not|never|cannot|without|except|excluding|forbidden)\b|n't|不|禁止", re.IGNORECASE)
_SENTENCE_ENDS = re.compile(r"(?<!e\.g)\.\s|[;。；]")


def shows_slash(name: str, nodes: list[Node]) -> bool:
    """Whether the name does, or one of `nodes`: the parameter, its schema and that schema's parts."""
    return not _KINDS.isdisjoint(key_words(name)[-1:]) or any(map(_node_shows_slash, nodes))


def _node_shows_slash(node: Node) -> bool:
    if any("/" in value or "%2F" in value for value in map(as_text, _values(node))):
        return True
    if as_text(node.get("format")).partition("-")[0] in _KINDS:
        return True
    pattern = as_text(node.get("pattern", node.get("x-pattern")))[:_LONGEST_TEXT]
    if "/" in _NO_SIGN_IN_PATTERN.sub("", pattern):
        return True
    words = _LINK.sub("", as_text(node.get("description"))[:_LONGEST_TEXT])
    return any(_SIGN_IN_WORDS.search(each) and not _DENIAL.search(each) for each in _SENTENCE_ENDS.split(words))


def _values(node: Node) -> list[Any]:
    """The values that the node allows or gives as examples."""
    named = [as_mapping(each).get("value") for each in as_mapping(node.get("examples")).values()]
    single = [node.get(key) for key in ("const", "default", "example", "x-example")]
    return [*named, *single, *as_list(node.get("examples")), *as_list(node.get("enum"))]
