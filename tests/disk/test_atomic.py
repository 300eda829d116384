import subprocess
import sys

import pytest

from rltm_jax.disk.atomic import recover, replacing
from rltm_jax.disk.folder import claim

# Replaces a folder, and dies without any clearing up after so many renames.
KILLED = """
import os, pathlib, sys
from rltm_jax.disk.atomic import replacing

left, rename = int(sys.argv[2]), pathlib.Path.rename

def rename_and_die(source, target):
    global left
    if left:
        rename(source, target)
    if (left := left - 1) <= 0:
        os._exit(9)

pathlib.Path.rename = rename_and_die
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.mkdir()
    (draft / "quotes").write_text("new")
"""


def claim_parent(path):
    with claim(path.parent):
        pass


@pytest.mark.parametrize("next_step", [recover, claim_parent])
@pytest.mark.parametrize(("renames", "survivor"), [(0, "old"), (1, "old"), (2, "new")])
def test_a_killed_writer_leaves_one_whole_folder(renames, survivor, next_step, tmp_path):
    model = tmp_path / "model [1].v2"
    model.mkdir()
    (model / "quotes").write_text("old")
    assert subprocess.run([sys.executable, "-c", KILLED, model, str(renames)]).returncode == 9
    next_step(model)
    assert [(x.parent, x.read_text()) for x in tmp_path.rglob("quotes")] == [(model, survivor)]


def test_a_living_writer_and_other_files_are_left_alone(tmp_path):
    others = [tmp_path / name for name in (".a.notes", ".a.b.12ab34cd.former", ".a.my.draft.txt")]
    for other in others:
        other.touch()
    with replacing(tmp_path / "a") as draft:
        draft.write_text("whole")
        recover(tmp_path / "a")
    assert set(tmp_path.iterdir()) == {tmp_path / "a", *others}
