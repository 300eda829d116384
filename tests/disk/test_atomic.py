import os
import subprocess
import sys
from pathlib import Path

import pytest

from rltm_jax import InputError
from rltm_jax.disk import atomic
from rltm_jax.disk.atomic import recover, replacing, replacing_in
from rltm_jax.disk.folder import claim

OLD = {"model/weights": "old", "a.csv": "old", "stale.csv": "old", "mine.txt": "mine"}
NEW = {"model/weights": "new", "a.csv": "new", "b.csv": "new", "mine.txt": "mine"}

# Replaces a folder's files, and dies without any clearing up after so many renames.
KILLED = """
import os, pathlib, sys
from rltm_jax.disk.atomic import replacing_in

left = int(sys.argv[2])
rename = pathlib.Path.rename

def rename_or_die(source, target):
    global left
    if not left:
        os._exit(9)
    left -= 1
    rename(source, target)

pathlib.Path.rename = rename_or_die
with replacing_in(pathlib.Path(sys.argv[1]), ["stale.csv"]) as new:
    (new / "model").mkdir()
    for name in ("model/weights", "a.csv", "b.csv"):
        (new / name).write_text("new")
"""


def contents(folder):
    files = (x for x in folder.rglob("*") if x.is_file() and x.name != ".lock")
    return {x.relative_to(folder).as_posix(): x.read_text() for x in files}


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "run [1].v2"
    (folder / "model").mkdir(parents=True)
    for name, text in OLD.items():
        (folder / name).write_text(text)
    return folder


def kill_writer(folder, n_renames):
    assert subprocess.run([sys.executable, "-c", KILLED, folder, str(n_renames)]).returncode == 9


@pytest.mark.parametrize(("n_renames", "expected"), [(0, OLD), (3, OLD), (4, NEW), (6, NEW)])
def test_a_killed_writer_leaves_all_of_the_old_or_all_of_the_new(n_renames, expected, folder):
    kill_writer(folder, n_renames)
    recover(folder)
    assert contents(folder) == expected and not list(folder.glob(".rltm-*"))


def test_another_machines_draft_is_left_alone_unless_its_swap_was_abandoned(folder, monkeypatch):
    kill_writer(folder, 4)
    monkeypatch.setattr("socket.gethostname", lambda: "another machine")
    before = contents(folder)
    with claim(folder):
        assert contents(folder) == before
    monkeypatch.setattr(atomic, "SWAP_SECONDS", -1)
    with replacing(folder / "c.csv") as draft:
        draft.write_text("being written")
        recover(folder)
    assert contents(folder) == NEW | {"c.csv": "being written"}


def test_a_users_hidden_files_are_left_alone(folder):
    names = [".notes.draft.txt", ".plan.2024.former.docx", ".a.csv.12ab34cd.former", ".rltm-notes"]
    for name in names:
        (folder / name).write_text("mine")
    with claim(folder), replacing(folder / "a.csv") as draft:
        draft.write_text("new")
    assert contents(folder) == OLD | dict.fromkeys(names, "mine") | {"a.csv": "new"}
    (folder / ".lock").write_text("mine")
    with pytest.raises(InputError, match="is not ours"), claim(folder):
        pass
    assert (folder / ".lock").read_text() == "mine"


@pytest.mark.parametrize(("is_checked", "error"), [(True, InputError), (False, PermissionError)])
def test_a_file_that_is_open_on_windows_is_named_and_nothing_changes(
    is_checked, error, folder, monkeypatch
):
    rename = os.rename

    def rename_as_on_windows(source, target):
        if Path(source) == folder / "stale.csv" and (is_checked or source != target):
            raise PermissionError(13, "It is being used by another process", str(source))
        rename(source, target)

    monkeypatch.setattr(os, "rename", rename_as_on_windows)
    with pytest.raises(error, match=r"stale\.csv"), replacing_in(folder, ["stale.csv"]) as new:
        (new / "a.csv").write_text("new")
    assert contents(folder) == OLD
