import logging
import sys

from rltm_jax import progress


def work():
    with progress.progress("Counting", 4, done=1) as advance:
        advance(1)
        advance(2)


def test_a_log_file_gets_whole_lines_and_the_library_is_silent_unless_asked(capsys, monkeypatch):
    monkeypatch.setattr(progress, "LOG_LINE_SECONDS", 0)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    with progress.showing(True, logging.WARNING):
        work()
    assert capsys.readouterr().err == ""
    with progress.showing(True):
        work()
    lines = capsys.readouterr().err.split("\n")
    assert [line.split(",")[0] for line in lines[:3]] == [f"Counting: {n}%" for n in (25, 50, 100)]
