from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from support import write

from surehand import DefinitionError
from surehand.folders.lock import edit_section, find_lock, read_section

FILE = Path("surehand.lock")


def test_editors_lose_nothing_of_one_another():
    def edit(number):
        with edit_section(FILE, f"section{number % 2}") as section:
            section[f"键{number}"] = number

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(edit, range(40)))
    assert read_section(FILE, "section1") == {f"键{number}": number for number in range(1, 40, 2)}
    assert len(read_section(FILE, "section0")) == 20


def test_nothing_is_written_without_a_finished_change():
    with edit_section(FILE, "a"):
        pass
    with pytest.raises(KeyError), edit_section(FILE, "a") as section:
        section["x"] = 1
        raise KeyError
    assert not FILE.exists()


@pytest.mark.parametrize("text", ["<<<<<<< HEAD", "", "[]", '{"format": 2}', '{"format": 1, "a": []}'])
def test_a_damaged_lock_is_named(text):
    FILE.write_text(text)
    with pytest.raises(DefinitionError, match=r"surehand\.lock"):
        read_section(FILE, "a")


def test_the_lock_is_the_nearest_projects():
    assert find_lock(Path("a/b")) == Path("a/b", FILE).absolute()
    assert find_lock(Path("a/b"), Path()) == FILE.absolute()
    write({"pyproject.toml": ""}, "a")
    assert find_lock(Path("a/b"), Path()) == Path("a", FILE).absolute()
