"""Nothing of a run is lost, and nothing is left behind."""

import json
import shutil

import pandas as pd
import pytest
from helpers import read_csv

from rltm_jax.cli import main
from rltm_jax.cli.arguments import make_parser
from rltm_jax.cli.input_flags import read_input
from rltm_jax.disk.atomic import remove

QUICK = ["--config", "paper", "--seeds", "2", "--set", "epochs=20"]


@pytest.fixture(scope="module")
def finished(toy_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("finished") / "run"
    assert main(["fit", *toy_files, *QUICK, "--label-column", "label", "--out", str(out)]) == 0
    return out


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


@pytest.fixture
def fit(rltm, toy_files, run):
    return lambda *flags: rltm("fit", *toy_files, *QUICK, "--out", run, *flags)


def test_no_text_is_never_ignored(fit, run, toy):
    status, _, message = fit("--resume", "--no-text")
    assert status == 2 and "quote documents" in message
    assert fit("--overwrite", "--no-text")[0] == 0 and fit("--resume", "--no-text")[0] == 0
    written = b"".join(path.read_bytes() for path in run.rglob("*") if path.is_file())
    assert not any(text.encode() in written for text in toy.texts)


def test_overwriting_keeps_the_names_that_were_given(fit, rltm, run):
    for name, copy in (("Billing", "former_names.csv"), ("Parking", "former_names-2.csv")):
        rltm("topics", run, "--rename", f"1={name}")
        status, _, message = fit("--overwrite")
        assert status == 0 and copy in message
    rows = read_csv(run / "former_names.csv") + read_csv(run / "former_names-2.csv")
    assert [(row["topic"], row["name"]) for row in rows] == [("1", "Billing"), ("1", "Parking")]


@pytest.mark.parametrize("lost", ["model", "model/arrays", "model/arrays/arrays.safetensors"])
def test_a_run_without_its_arrays_is_not_called_finished(lost, fit, run):
    remove(run / lost)
    status, _, message = fit("--resume")
    assert status == 2 and "cannot be opened; --overwrite" in message


@pytest.mark.parametrize("is_replaced", [False, True])
def test_the_next_command_settles_a_model_that_was_moved_aside(is_replaced, fit, rltm, run):
    for command in (lambda: rltm("topics", run), lambda: fit("--resume")):
        (shutil.copytree if is_replaced else shutil.move)(
            run / "model", run / ".model.12ab34cd.former"
        )
        assert command()[0] == 0 and not list(run.glob(".model*"))


def test_a_run_scores_as_its_summary_says(rltm, toy_files, run):
    final = json.loads((run / "summary.json").read_text())["final"]
    corpus = ["--corpus", toy_files[0], "--json"]
    (scores,) = json.loads(rltm("evaluate", run, *corpus, "--label-column", "label")[1])["sets"]
    for name in ("npmi", "npmi_strict", "diversity", "quality", "inverse_rbo", "ari", "purity"):
        assert scores[name] == pytest.approx(final[name])
    seeds = json.loads(rltm("evaluate", run / "seed_topics.csv", *corpus, "--instability")[1])
    assert seeds["instability"] == pytest.approx(final["seed_instability"])


def test_a_run_with_short_topics_is_scored(rltm, toy_files, finished, run):
    stored = json.loads((run / "model" / "model.json").read_text())
    for topic, length in zip(stored["topics"], (0, 1, 3), strict=False):
        topic.update(words=topic["words"][:length], weights=topic["weights"][:length])
    (run / "model" / "model.json").write_text(json.dumps(stored))
    flags = ["--corpus", toy_files[0], "--instability"]
    status, printed, message = rltm("evaluate", run, finished, *flags, "--json")
    assert status == 0 and "2 topics have no pair" in message
    short, whole = ([x["npmi"] for x in one["topics"]] for one in json.loads(printed)["sets"])
    assert short[:2] == [0, 0] and short[3] == whole[3] and json.loads(printed)["instability"] == 0
    assert rltm("evaluate", run, *flags[:2])[0] == 0


@pytest.mark.parametrize(
    "command", ["fit a --out b", "transform a b --out c", "evaluate a --corpus b", "sweep"]
)
def test_every_command_takes_the_reading_flags(command, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as writer:
        for sheet in ("May", "June"):
            pd.DataFrame([["id", "text", sheet]]).to_excel(
                writer, sheet_name=sheet, header=False, index=False
            )
    flags = "--sheet June --no-header --text-column 3 --text-column 2"
    arguments = make_parser().parse_args(f"{command} {flags}".split())
    assert read_input(tmp_path / "a.xlsx", arguments).texts == ["June\n\ntext"]
