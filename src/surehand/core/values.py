"""Any value that a handler returns, as JSON: also NumPy values, data frames, database rows, images and bytes.

Another library's class is known by its name, so no such library is imported.
"""

from collections.abc import Callable, Iterator, Mapping
from copy import copy
from dataclasses import fields, is_dataclass
from functools import lru_cache
from io import BytesIO
from typing import Any

from pydantic_core import PydanticSerializationError, SchemaSerializer

from surehand.core.hidden import class_names
from surehand.core.media import NOTE, Media, attach

_to_json = SchemaSerializer({"type": "any"}, {"ser_json_inf_nan": "strings"}).to_json
_BUILT_IN = frozenset({dict, list, str, int, float, bool, type(None)})
_ITERATOR = "An iterator cannot be a result, since writing it out would use it up. Return a list."


def plain_json(value: Any) -> str:
    """Serialise a value that has no declared type."""
    if type(value) not in _BUILT_IN and isinstance(value, Iterator):
        raise TypeError(_ITERATOR)
    try:
        text = _to_json(value, by_alias=True, fallback=convert).decode()
        if not may_hide_bytes(text):
            return text
    except PydanticSerializationError:
        pass
    return _to_json(simplified(value), by_alias=True, fallback=convert).decode()


def may_hide_bytes(text: str) -> bool:
    """Whether this JSON may hold a file whose bytes happened to be valid UTF-8, and so were written as text."""
    return ("\\" in text and "\\u0000" in text) or ("%" in text and '"%PDF-' in text)


def convert(value: Any) -> Any:
    """What to write for an object that Pydantic does not know."""
    cls: type = type(value)
    converter = converter_of(cls)
    if converter is None:
        raise TypeError(f"A result cannot hold an object of the type {type(value).__qualname__}.")
    return converter(value)


def simplified(value: Any) -> Any:
    """A copy that Pydantic can check and write: plain values for foreign ones, notes for files, well-formed text."""
    return map_leaves(value, _simplify)


def _simplify(value: Any) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, bytes | bytearray):
        media = Media.from_bytes(value)
        return value if media is None else attach(media).encode()
    if isinstance(value, Iterator):
        raise TypeError(_ITERATOR)
    cls: type = type(value)
    converter = converter_of(cls)
    return value if converter is None or isinstance(value, Media) else simplified(converter(value))


def well_formed(text: str) -> str:
    """`text` with U+FFFD for each half of a surrogate pair, which no encoding can carry."""
    mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text if mended == text else mended


def with_media(value: Any, media: Mapping[str, Media]) -> Any:
    """A copy of a value that was read from JSON, with these media, by id, in place of their notes."""

    def restore(leaf: Any) -> Any:
        text = leaf.decode(errors="replace") if isinstance(leaf, bytes) else leaf
        note = NOTE.match(text) if isinstance(text, str) and text.endswith("]") else None
        found = media.get(note[1], leaf) if note else leaf
        return found.data if isinstance(leaf, bytes) and isinstance(found, Media) else found

    return map_leaves(value, restore) if media else value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested containers, models and dataclasses, with `change` applied to all else in them."""
    if isinstance(value, dict):
        return {map_leaves(key, change): map_leaves(member, change) for key, member in value.items()}
    for container in (list, tuple, set, frozenset):
        if isinstance(value, container):
            items = [map_leaves(item, change) for item in value]
            return type(value)(*items) if hasattr(value, "_fields") else container(items)
    if hasattr(type(value), "model_fields"):
        return value.model_copy(update={name: map_leaves(member, change) for name, member in value})
    if is_dataclass(value) and not isinstance(value, type):
        twin = copy(value)
        for field in fields(value):
            object.__setattr__(twin, field.name, map_leaves(getattr(value, field.name), change))
        return twin
    return change(value)


def _from_numpy(array: Any) -> Any:
    if names := array.dtype.names:  # Records, whose fields `tolist` would leave unnamed.
        return [_from_numpy(row) for row in array] if array.ndim else {name: array[name] for name in names}
    kind = array.dtype.kind
    if kind in "Mm" and array.dtype.name.endswith("[ns]"):  # Python has no nanoseconds: these would become integers.
        array = array.astype(array.dtype.name.replace("[ns]", "[us]"))
    elif kind == "f" and array.dtype.itemsize != 8:  # By way of text, so that 0.1 does not become 0.10000000149.
        array = array.astype(str).astype(float)
    return array.tolist()


def _cells(column: Any) -> list[Any]:
    """The values of a pandas column, with None for each missing one."""
    cells = _from_numpy(column.to_numpy()) if column.dtype == "float32" else column.tolist()
    return [None if missing else cell for cell, missing in zip(cells, column.isna().tolist(), strict=True)]


def _has_labels(index: Any) -> bool:
    """Whether a pandas index says something, rather than only numbering the rows. Integers may be years or ids."""
    if any(name is not None for name in index.names) or index.dtype.kind not in "iu" or index.hasnans:
        return True
    return len(index) > 0 and not (index.min() >= 0 and index.max() < len(index))


def _from_series(series: Any) -> Any:
    if series.index.nlevels > 1:  # Joined into one key, the levels could not be told apart.
        return _from_frame(series.to_frame("value" if series.name is None else series.name))
    if not _has_labels(series.index) and list(series.index) == list(range(len(series))):
        return _cells(series)
    return dict(zip(_distinct(series.index), _cells(series), strict=True))


def _from_frame(frame: Any) -> Any:
    if _has_labels(frame.index):
        frame = frame.reset_index(allow_duplicates=True)
    names = _distinct(frame.columns)
    columns = [_cells(column) for _, column in frame.items()]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _distinct(labels: Any) -> list[str]:
    """Labels as the keys of an object. A repeated one gets a number, so that no column is lost."""
    names: dict[str, int] = {}
    for label in labels:
        parts = label if isinstance(label, tuple) else (label,)
        name = first = ".".join(str(part) for part in parts if str(part))
        while name in names:
            names[first] += 1
            name = f"{first}_{names[first]}"
        names[name] = 1
    return list(names)


def _from_row(row: Any) -> Any:
    return dict(zip(_distinct(row._fields), row, strict=True))


def _from_mapped(instance: Any) -> Any:
    """The columns of a SQLAlchemy object. Relationships and deferred columns would each cost a query."""
    columns = type(instance).__mapper__.column_attrs
    return {column.key: getattr(instance, column.key) for column in columns if not column.deferred}


def _from_image(image: Any) -> str:
    is_photo = image.format == "JPEG" and image.mode in ("RGB", "L")
    if image.mode not in ("1", "L", "LA", "P", "RGB", "RGBA", "I;16"):
        image = image.convert("RGBA")
    file = BytesIO()
    image.save(file, "JPEG" if is_photo else "PNG", quality=90)
    return attach(Media(file.getvalue(), "image/jpeg" if is_photo else "image/png"))


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "surehand.Media": attach,
    "builtins.memoryview": bytes,
    "builtins.dict_keys": list,
    "builtins.dict_values": list,
    "PIL.Image": _from_image,
    "numpy.ndarray": _from_numpy,
    "numpy.generic": _from_numpy,
    "pandas.DataFrame": _from_frame,
    "pandas.Series": _from_series,
    "pandas.Index": list,
    "pandas.ExtensionArray": list,
    "pandas.NAType": lambda missing: None,
    "pandas.NaTType": lambda missing: None,
    "pandas.Period": str,
    "pandas.Interval": str,
    "polars.DataFrame": lambda frame: frame.to_dicts(),
    "polars.Series": lambda series: series.to_list(),
    "pyarrow.Table": lambda table: table.to_pylist(),
    "sqlalchemy.Row": _from_row,
    "sqlalchemy.RowMapping": dict,
    "sqlite3.Row": lambda row: dict(zip(_distinct(row.keys()), row, strict=True)),
}


@lru_cache(maxsize=1024)
def converter_of(cls: type) -> Callable[[Any], Any] | None:
    """The function that makes a plain value of an instance, if the class is one of those above."""
    for name in class_names(cls):
        if name in _CONVERTERS:
            return _CONVERTERS[name]
    return _from_mapped if hasattr(cls, "__mapper__") else None
