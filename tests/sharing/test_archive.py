import json
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

from surehand.sharing.archive import INDEX, MOST_BYTES, MOST_FILES, Archive, File, checksum, read_zip, zipped
from surehand.sharing.paths import SharingError


def made(files, members=None, method=zipfile.ZIP_DEFLATED, entry=None, **index):
    """An archive that `pack` would not write."""
    entries = {
        p: {"sha256": checksum(d), "size": len(d), "executable": False} | (entry or {}) for p, d in files.items()
    }
    with zipfile.ZipFile("made.zip", "w", method) as bundle:
        bundle.writestr(INDEX, json.dumps({"format": 1, "name": "x", "folders": None, "files": entries} | index))
        for path, data in (files if members is None else members).items():
            bundle.writestr(path if isinstance(path, zipfile.ZipInfo) else f"skills/{path}", data)
    return Path("made.zip")


@pytest.mark.parametrize(
    "paths",
    [
        *(["../x"], ["a/../../x"], ["/x"], ["a//x"], ["a\\..\\x"], ["C:x"], ["a/x:stream"], ["a/\x1b[2J"], ["x" * 201]),
        *(["a/NUL"], ["com1.txt"], ["a./x"], ["a /x"], ["GIT~1/config"], [".git/config"], ["a/__pycache__/m.pyc"]),
        *(["a/x", "a/X"], ["a/x", "A/y"], ["a", "a/x"], ["\u00e9", "e\u0301"]),
    ],
    ids=ascii,
)
def test_paths_that_cannot_be_written_safely(paths):
    with pytest.raises(SharingError, match=r"cannot hold|one file|longer"):
        read_zip(made(dict.fromkeys(paths, b"x")))


def test_an_archive_must_match_its_index():
    link = zipfile.ZipInfo("skills/a")
    link.external_attr = 0o120777 << 16
    assert read_zip(made({"a": b"x"})).files == {"a": File(b"x")}
    for cause, changes in [
        ("checksum", {"members": {"a": b"y"}}),
        ("disagree", {"members": {}}),
        ("disagree", {"members": {"a": b"x", "b": b"x"}}),
        ("larger", {"members": {"a": bytes(10**6)}}),
        ("100 MiB", {"entry": {"size": MOST_BYTES + 1}}),
        ("cannot be read", {"entry": {"size": -1}}),
        ("link", {"members": {link: b"x"}}),
        ("deflate", {"method": zipfile.ZIP_BZIP2}),
        ("format 2", {"format": 2}),
        ("10,000 files", {"members": dict.fromkeys(range(MOST_FILES + 1), b""), "method": zipfile.ZIP_STORED}),
    ]:
        with pytest.raises(SharingError, match=cause):
            read_zip(made({"a": b"x"}, **changes))


def test_damage_is_refused_or_harmless():
    archive = Archive("x", None, {"a/天气.py": File(b"print(1)\n" * 9, True)})
    data, chance, file = zipped(archive), random.Random(1), Path("a.zip")
    for at in range(len(data)):
        file.write_bytes(data[:at] + bytes([data[at] ^ chance.randrange(1, 256)]) + data[at + 1 :])
        with suppress(SharingError):
            assert read_zip(file) == archive
    file.write_bytes(data[:-30])
    with pytest.raises(SharingError, match="damaged"):
        read_zip(file)
