"""Bring a git repository's files to a temporary folder. No hook, filter or submodule of it runs."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from surehand.sharing.paths import SharingError, check_depth
from surehand.text import clip

MOST_FILES = 200_000
MOST_BYTES = 2**30
_LONGEST_WAIT = 600

# The first @ may belong to the host, as in ssh://git@host/path or git@host:path.
_ADDRESS = re.compile(r"git\+(?P<url>(?:\w+://[^/]*|[^/@]+@[^/:]+:)?[^@]*)(?:@(?P<ref>.*))?", re.DOTALL)
_REF = re.compile(r"\w[^\s:*?\[\\^~]*")
_PASSWORD = re.compile(r"(?<=://)[^/]*@")
# A git hook that runs surehand has these set, for the project's own repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


@dataclass(frozen=True, slots=True)
class Repository:
    """What `git+URL[@ref]` names. With no ref, it is the default branch."""

    url: str
    ref: str | None = None

    @classmethod
    def parse(cls, address: str) -> "Repository":
        found = _ADDRESS.fullmatch(address)
        if not found or not found["url"] or found["url"].startswith("-"):
            raise SharingError("Write a repository as git+URL, or git+URL@REF.")
        if found["ref"] is not None and not _REF.fullmatch(found["ref"]):
            raise SharingError(f"{clip(found['ref'])!r} is not a branch, a tag or a commit.")
        return cls(found["url"], found["ref"])

    @property
    def public_url(self) -> str:
        """Without a password or token. Only SSH keeps its user, which there is no secret."""
        if self.url.startswith("ssh://"):
            return re.sub(r"(?<=://)([^/:@]*):[^/]*@", r"\1@", self.url)
        return _PASSWORD.sub("", self.url)

    @property
    def is_path(self) -> bool:
        """Whether the URL is a plain path on this machine."""
        return ":" not in self.url.partition("/")[0] or Path(self.url).is_absolute()

    @property
    def name(self) -> str:
        """What `git clone` would call its folder."""
        return re.split(r"[/:\\]", self.url.rstrip("/").removesuffix(".git").rstrip("/"))[-1]


def check_out(repository: Repository, folder: Path) -> str:
    """Write the files to an empty folder, byte for byte as they were committed, and return the commit."""
    _git(folder, "init", "--quiet", "--template=")
    (folder / ".git/info").mkdir()
    (folder / ".git/info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
    commit = _fetch(repository, folder)
    _check_size(folder, commit)
    _git(folder, "checkout", "--quiet", "--detach", commit)
    return commit


def _fetch(repository: Repository, folder: Path) -> str:
    fetch = ("fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-auto-gc")
    ref = repository.ref or "HEAD"
    try:
        _git(folder, *fetch, "--depth=1", "--", repository.url, ref)
        ref = "FETCH_HEAD"
    except SharingError:
        if not re.fullmatch(r"[0-9a-f]{4,64}", ref):
            raise
        # No server gives a commit by its short name, and some by no name. So look for it in the whole history.
        _git(folder, *fetch, "--", repository.url, "+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*")
    try:
        return _git(folder, "rev-parse", "--verify", f"{ref}^{{commit}}").strip()
    except SharingError:
        raise SharingError(f"{repository.public_url} has no commit {repository.ref}.") from None


def _check_size(folder: Path, commit: str) -> None:
    """A small repository can describe endless files, so the list is read only as far as the limits."""
    command = ["git", "ls-tree", "-r", "--long", commit]
    with subprocess.Popen(command, cwd=folder, env=_environment(), stdout=subprocess.PIPE) as listing:
        assert listing.stdout is not None
        size = 0
        for count, line in enumerate(listing.stdout, 1):
            _mode, kind, _object, length = line.split()[:4]
            check_depth(line.count(b"/"))
            size += int(length) if kind == b"blob" else 0
            if count > MOST_FILES or size > MOST_BYTES:
                raise SharingError(f"The repository has more than {MOST_FILES:,} files or {MOST_BYTES // 2**30} GiB.")


def _git(folder: Path, *arguments: str) -> str:
    command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *arguments]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=_environment(),
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_LONGEST_WAIT,
        )
    except FileNotFoundError:
        raise SharingError("Adding from a repository needs the git program, which is not on PATH.") from None
    except subprocess.TimeoutExpired:
        raise SharingError(f"git {arguments[0]} did not finish in {_LONGEST_WAIT // 60} minutes.") from None
    if done.returncode:
        raise SharingError(f"git {arguments[0]} failed: {clip(_PASSWORD.sub('', done.stderr.strip()), 600)}")
    return done.stdout


def _environment() -> dict[str, str]:
    """The user's own, for credentials and proxies. Other transports than these are programs that a URL names."""
    variables = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"} | variables
