"""The contact list: a CSV file of the only people who can be written to."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from surehand import SkillError
from surehand.bundled._setup import not_set_up

ADDRESS = re.compile(r"[a-z0-9_][a-z0-9_.+'&=-]{0,63}@[a-z0-9-]{1,63}(?:\.[a-z0-9-]{1,63})*", re.IGNORECASE | re.ASCII)
_FIELD = "recipient_email"
_LARGEST = 5_000_000
_NAME = re.compile(r"(full|display|contact)?name|姓名|名字|名称|联系人")
_EMAIL = re.compile(r"e?mail(address)?|(电子)?(邮箱|邮件)(地址)?")


@dataclass(frozen=True)
class Contact:
    name: str
    address: str
    line: int


def address_of(recipient: str, file: Path) -> str:
    """The one listed address that a name or an address stands for. The list is read anew each time."""
    contacts, wanted = _read(file), _key(recipient)
    if not any(each.address for each in contacts):
        message = (
            f"Nothing was sent. The contact list (CONTACTS_FILE, {file}) is missing or empty, so it allows nobody."
        )
        raise SkillError(message, "forbidden")
    found = [each for each in contacts if wanted == _key(each.address)] or [
        each for each in contacts if wanted in (_key(each.name), _key(f"{each.name}<{each.address}>"))
    ]
    if not wanted or not found:
        raise SkillError(f"Nothing was sent. {recipient!r} is not in the contact list.", "forbidden", field=_FIELD)
    for each in found:
        if not ADDRESS.fullmatch(each.address):
            raise not_set_up(f"line {each.line} of {file} has no valid address for {recipient!r}")
    if len(addresses := {each.address.lower() for each in found}) > 1:
        message = (
            f"Nothing was sent. {recipient!r} could be {' or '.join(sorted(addresses))}. Only the user can say which."
        )
        raise SkillError(message, "invalid_arguments", field=_FIELD)
    return found[0].address


def _key(text: str) -> str:
    return "".join(_plain(text).casefold().split())


def _plain(text: str) -> str:
    """Without full-width forms, and the invisible marks that come with pasted text."""
    return re.sub("[\u200b-\u200f\ufeff]", "", unicodedata.normalize("NFKC", text))


def _read(file: Path) -> list[Contact]:
    try:
        if file.expanduser().stat().st_size > _LARGEST:
            raise not_set_up(f"{file} is larger than {_LARGEST // 10**6} MB")
        return list(_contacts(_plain(file.expanduser().read_text("utf-8-sig")), file))
    except FileNotFoundError:
        return []
    except UnicodeError:
        raise not_set_up(f"{file} must be saved as CSV in UTF-8") from None
    except (OSError, csv.Error) as error:
        raise not_set_up(f"{file} cannot be read ({error})") from None


def _contacts(text: str, file: Path) -> Iterator[Contact]:
    # The separator is the one beside the addresses, since a name or a note may hold the others.
    beside = re.findall(r"""([,;\t|])[ "]*[^\s,;|"@]{1,64}@|@[\w.-]+[ ">]*([,;\t|])""", text)
    marks = [before or after for before, after in beside]
    rows = csv.reader(io.StringIO(text), delimiter=max(",;\t|", key=marks.count), skipinitialspace=True)
    columns = None
    for row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells) or (cells[0].startswith("#") and any("@" in cell for cell in cells)):
            continue
        if heading := _columns(cells):
            columns = heading
        elif columns:
            name, address = (cells[at] if at < len(cells) else "" for at in columns)
            yield Contact(name, address, rows.line_num)
        elif len(filled := list(filter(None, cells))) > 2 and any("@" in cell for cell in filled):
            raise not_set_up(
                f"line {rows.line_num} of {file} has over two columns, so two must be headed name and email"
            )
        else:
            words = re.split(r"[\s<>]+", " ".join(filled))
            name, address = (" ".join(word for word in words if ("@" in word) == has_at) for has_at in (False, True))
            yield Contact(name, address, rows.line_num)


def _columns(cells: list[str]) -> list[int] | None:
    """Where the names and the addresses are, if this row is the heading."""
    titles = [re.sub("[_-]", "", _key(cell)) for cell in cells]
    found = [next((at for at, title in enumerate(titles) if kind.fullmatch(title)), -1) for kind in (_NAME, _EMAIL)]
    return None if -1 in found else found
