"""An OpenAPI document as plain data, and the references inside it. No reference is ever fetched."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import yaml

from surehand.errors import DefinitionError
from surehand.folders.documents import explain_json, explain_yaml, plain_scalar

LARGEST_DOCUMENT = 32 * 2**20
DEEPEST = 200
TOO_LARGE = f"It is larger than {LARGEST_DOCUMENT // 2**20} MiB."
TOO_DEEP = f"It nests more than {DEEPEST} levels deep."

Node = dict[str, Any]

_Loader = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_JSON = re.compile(r'\s*(\{\s*["/]|/[/*])')


class OpenApiDocument:
    """An OpenAPI 3 or Swagger 2.0 document. Any part of it may be of the wrong type, so its readers check each.

    Attributes:
        unresolved: The references that were asked for and lead to another file, or nowhere.
    """

    def __init__(self, data: Any) -> None:
        if not isinstance(data, Mapping) or not isinstance(data.get("paths"), dict):
            raise DefinitionError('It is no OpenAPI document: it has no "paths" with operations.')
        self.data = data
        self.is_swagger = "swagger" in data
        self.unresolved: set[str] = set()
        self._targets: dict[str, Any] = {}

    def target(self, reference: str) -> Any:
        """What a `$ref` points at, or None."""
        if reference not in self._targets:
            self._targets[reference] = self._find(reference)
            if self._targets[reference] is None:
                self.unresolved.add(reference)
        return self._targets[reference]

    def resolve(self, node: Any) -> Node:
        """A path item, parameter or body, with its chain of references followed. Empty if that leads nowhere."""
        seen = set()
        node = as_mapping(node)
        while isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                return {}
            seen.add(reference)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = as_mapping(self.target(reference)) | beside
        return as_mapping(node)

    def _find(self, reference: str) -> Any:
        if not reference.startswith("#/"):
            named = self._anchors.get(reference, [])
            return named[0] if len(named) == 1 else None
        node: Any = self.data
        for step in unquote(reference[2:]).split("/"):
            step = step.replace("~1", "/").replace("~0", "~")
            try:
                node = node[step] if isinstance(node, Mapping) and step in node else node[int(step)]
            except (LookupError, TypeError, ValueError):
                return None
        return node

    @cached_property
    def _anchors(self) -> dict[str, list[Node]]:
        """The schemas that have an `$id` or an anchor, by the reference that names them."""
        anchors: dict[str, list[Any]] = defaultdict(list)
        waiting, seen = list(self.data.values()), set()
        while waiting:
            node = waiting.pop()
            if not isinstance(node, dict | list) or id(node) in seen:
                continue
            seen.add(id(node))
            waiting += node.values() if isinstance(node, dict) else node
            for keyword, prefix in (("$id", ""), ("$anchor", "#"), ("$dynamicAnchor", "#")):
                if name := as_text(as_mapping(node).get(keyword)):
                    anchors[prefix + name].append(node)
        return anchors


def as_mapping(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def as_text(value: Any) -> str:
    return value.strip() if isinstance(value, str) else ""


def is_true(value: Any) -> bool:
    return value is True or value == "true"


def parse(content: bytes) -> Any:
    """The data of a JSON or YAML 1.2 file."""
    if len(content) > LARGEST_DOCUMENT:
        raise DefinitionError(TOO_LARGE)
    try:
        text = content.decode(json.detect_encoding(content))
        return json.loads(text, strict=False) if _JSON.match(text) else _parse_yaml(text)
    except UnicodeDecodeError:
        raise DefinitionError("It is not Unicode. Save it as UTF-8.") from None
    except RecursionError:
        raise DefinitionError(TOO_DEEP) from None
    except json.JSONDecodeError as error:
        raise DefinitionError(f"Line {error.lineno}: {explain_json(error)}") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise DefinitionError(f"Line {line}: {explain_yaml(error, text)}") from None
    except (ValueError, yaml.YAMLError) as error:
        raise DefinitionError(f"It cannot be parsed: {str(error).splitlines()[0]}.") from None


def _parse_yaml(text: str) -> Any:
    """Built from the parser's events, since PyYAML's own loader is YAML 1.1 and crashes on deep nesting.

    Unlike a manifest, the document is somebody else's, so a repeated key or a strange tag is let through.
    """
    next_event = _Loader(text).get_event
    anchors: dict[str, Any] = {}
    merged_keys = 0

    def read(event: Any, depth: int) -> Any:
        kind = type(event)
        value: Any
        if kind is yaml.ScalarEvent:
            is_text = event.style or event.tag == "tag:yaml.org,2002:str"
            value = event.value if is_text else plain_scalar(event.value)
        elif kind is yaml.AliasEvent:
            if event.anchor not in anchors:
                raise DefinitionError(f"*{event.anchor} in line {event.start_mark.line + 1} names no anchor above it.")
            return anchors[event.anchor]
        elif depth > DEEPEST:
            raise DefinitionError(TOO_DEEP)
        elif kind is yaml.SequenceStartEvent:
            value = []
            while type(item := next_event()) is not yaml.SequenceEndEvent:
                value.append(read(item, depth + 1))
        else:
            value = read_mapping(depth)
        if event.anchor:
            anchors[event.anchor] = value
        return value

    def read_mapping(depth: int) -> Node:
        nonlocal merged_keys
        members = {}
        while type(key := next_event()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:  # An unquoted {{template}}, in an example.
                read(key, depth + 1)
            members[getattr(key, "value", "")] = read(next_event(), depth + 1)
        if "<<" in members:
            merged = members.pop("<<")
            for other in as_list(merged) or [merged]:
                members = as_mapping(other) | members
                merged_keys += len(members)
                if merged_keys > LARGEST_DOCUMENT // 16:
                    raise DefinitionError(f"With its aliases written out: {TOO_LARGE}")
        return members

    next_event()
    return None if type(next_event()) is yaml.StreamEndEvent else read(next_event(), 0)
