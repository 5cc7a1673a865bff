"""Zip files: our own archive, with an index of the files under `skills/`, and the plain ones that others publish."""

import hashlib
import io
import stat
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from surehand.sharing.paths import SharingError, check_depth, check_paths
from surehand.text import clip

FORMAT = 1
INDEX = "surehand-index.json"
MOST_FILES = 10_000
MOST_BYTES = 100 * 2**20
_LARGEST_INDEX = 10 * 2**20
_LARGEST_ZIP = MOST_BYTES + 3 * _LARGEST_INDEX  # Files that do not shrink, the index, and zip's two lists of names.


@dataclass(frozen=True, slots=True)
class File:
    """A file on its way."""

    data: bytes
    executable: bool = False

    @classmethod
    def read(cls, path: Path) -> "File":
        return cls(path.read_bytes(), bool(path.stat().st_mode & stat.S_IXUSR))

    @property
    def sha256(self) -> str:
        return checksum(self.data)


@dataclass(frozen=True, slots=True)
class Archive:
    """Files by their paths within a source.

    Attributes:
        name: An archive upgrades what an archive of the same name has added.
        folders: The skill folders that were chosen, or None if it holds a whole source.
    """

    name: str
    folders: list[str] | None
    files: dict[str, File]

    def covers(self, path: str) -> bool:
        """Whether the archive would hold this file, if its source still had it."""
        return self.folders is None or path.startswith(tuple(f"{folder}/" for folder in self.folders))


@dataclass(frozen=True, slots=True)
class PlainZip:
    """A zip file with no index: its files by their paths, and the paths of its links, which are never unpacked."""

    files: dict[str, File]
    links: list[str]


class _Entry(BaseModel, strict=True):
    sha256: str
    size: Annotated[int, Field(ge=0)]
    executable: bool


class _Version(BaseModel, strict=True):
    format: int


class _ArchiveIndex(_Version):
    name: str
    folders: list[str] | None
    files: dict[str, _Entry]


def checksum(data: bytes) -> str:
    """SHA-256, in hexadecimal."""
    return hashlib.sha256(data).hexdigest()


def check_size(files: int, size: int) -> None:
    """Refuse more than an archive may hold."""
    if files > MOST_FILES:
        raise SharingError(f"An archive holds at most {MOST_FILES:,} files.")
    if size > MOST_BYTES:
        raise SharingError(f"An archive holds at most {MOST_BYTES // 2**20} MiB, unpacked.")


def write_files(files: Mapping[str, File], folder: Path) -> None:
    """Write files whose paths have been checked."""
    for path, file in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch(0o777 if file.executable else 0o666)
        (folder / path).write_bytes(file.data)


def zipped(archive: Archive) -> bytes:
    """The bytes depend on no clock, owner or order of files."""
    check_paths(archive.files)
    files = dict(sorted(archive.files.items()))
    entries = {path: _Entry(sha256=f.sha256, size=len(f.data), executable=f.executable) for path, f in files.items()}
    index = _ArchiveIndex(format=FORMAT, name=archive.name, folders=archive.folders, files=entries)
    members = {INDEX: File(index.model_dump_json(indent=1).encode())} | {f"skills/{p}": f for p, f in files.items()}
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as bundle:
        for path, file in members.items():
            member = zipfile.ZipInfo(path)
            member.create_system = 3  # Unix, so that unzip heeds the mode.
            member.external_attr = (stat.S_IFREG | (0o755 if file.executable else 0o644)) << 16
            bundle.writestr(member, file.data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def read_zip(file: Path, sha256: str | None = None) -> Archive | PlainZip:
    """Check all of an archive or a plain zip file, and its own checksum if one is given."""
    if file.stat().st_size > _LARGEST_ZIP:
        raise SharingError(f"{file} is larger than {_LARGEST_ZIP // 2**20} MiB.")
    with file.open("rb") as stream:
        data = stream.read(_LARGEST_ZIP)
    if sha256 is not None and (found := checksum(data)) != sha256.strip().lower():
        raise SharingError(f"{file} is not the archive that was expected. Its SHA-256 is {found}.")
    try:
        # macOS writes names in UTF-8, and does not say so.
        with zipfile.ZipFile(_BoundedStream(data), metadata_encoding="utf-8") as bundle:
            return _archive(bundle) if INDEX in bundle.namelist() else _plain_zip(bundle)
    except UnicodeDecodeError:
        raise SharingError(f"The file names in {file} are not in UTF-8. Unpack it, and add the folder.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError) as error:
        raise SharingError(f"{file} is damaged, or is no zip file: {clip(str(error), 200)}") from None


class _BoundedStream(io.BytesIO):
    """`zipfile` reads its list of members in one go, and parses it before they can be counted."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > _LARGEST_INDEX:
            raise SharingError(f"An archive holds at most {MOST_FILES:,} files.")
        return super().read(size)


def _plain_zip(bundle: zipfile.ZipFile) -> PlainZip:
    members = bundle.infolist()
    check_size(sum(not member.is_dir() for member in members), sum(member.file_size for member in members))
    files: dict[str, File] = {}
    links = []
    for member in members:
        path = member.filename.replace("\\", "/").removeprefix("./")  # PowerShell writes backslashes.
        if not path or path.endswith("/"):
            continue
        if PureWindowsPath(path).anchor or ".." in path.split("/"):
            raise SharingError(f"The zip file has the path {clip(path, 200)!r}, which leads outside it.")
        check_depth(path.count("/"))
        if path in files:
            raise SharingError(f"The zip file holds {clip(path, 200)!r} twice.")
        mode = member.external_attr >> 16
        if not stat.S_ISLNK(mode):
            files[path] = File(_member(bundle, member.filename, member.file_size), bool(mode & stat.S_IXUSR))
        else:
            links.append(path)
    return PlainZip(files, links)


def _archive(bundle: zipfile.ZipFile) -> Archive:
    names = [member.filename for member in bundle.infolist() if not member.filename.endswith("/")]
    check_size(len(names) - 1, 0)
    index = _index(_member(bundle, INDEX, _LARGEST_INDEX))
    check_size(len(index.files), sum(entry.size for entry in index.files.values()))
    check_paths(index.files)
    listed = {INDEX, *(f"skills/{path}" for path in index.files)}
    if odd := listed.symmetric_difference(names):
        raise SharingError(f"The archive and its index disagree about {clip(min(odd), 200)!r}.")
    if len(names) != len(listed):
        raise SharingError("The archive holds a file twice.")
    files = {}
    for path, entry in index.files.items():
        files[path] = File(_member(bundle, f"skills/{path}", entry.size), entry.executable)
        if files[path].sha256 != entry.sha256:
            raise SharingError(f"The checksum of {path!r} is wrong. The archive was changed after it was packed.")
    return Archive(index.name, index.folders, files)


def _index(text: bytes) -> _ArchiveIndex:
    try:
        version = _Version.model_validate_json(text).format
        if version != FORMAT:
            raise SharingError(
                f"The archive has format {version}, and this surehand reads format {FORMAT}. Upgrade it."
            )
        return _ArchiveIndex.model_validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        place = clip("/".join(map(str, first["loc"])))
        raise SharingError(f"The archive's index cannot be read at {place!r}: {first['msg']}.") from None


def _member(bundle: zipfile.ZipFile, name: str, most: int) -> bytes:
    member = bundle.getinfo(name)
    # Other methods are unpacked with no bound on memory.
    is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and not member.flag_bits & 1
    if not is_plain or stat.S_ISLNK(member.external_attr >> 16):
        raise SharingError(f"{name!r} is a link, is encrypted, or is compressed by another method than deflate.")
    if member.file_size > most:
        raise SharingError(f"{name!r} is larger than the {most:,} bytes that it may have.")
    with bundle.open(member) as stream:  # It stops at `file_size`, whatever the data would grow to.
        return b"".join(iter(lambda: stream.read(2**20), b""))
