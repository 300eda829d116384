import errno
import json
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
from helpers import read_csv

from rltm_jax.cli import main
from rltm_jax.disk.arrays import save_arrays
from rltm_jax.runs.runner import Task

SAME = ("topics.csv", "seed_topics.csv", "best_epoch_topics.csv", "documents.csv", "history.csv")
PAPER = ["--config=paper", "--seeds=3", "--set=learning_rate=1e-2", "--set=hidden_sizes=[16]"]
PAPER += ["--label-column", "label"]
LONG = [*PAPER, "--set", "epochs=100"]


@pytest.fixture(scope="module")
def run(toy_files, tmp_path_factory):
    out = tmp_path_factory.mktemp("fit") / "run"
    assert main(["fit", *toy_files, *LONG, "--out", str(out)]) == 0
    return out


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_the_papers_model_recovers_planted_topics_and_documents(run, toy):
    rows = read_csv(run / "topics.csv")
    found = [
        {r["word"] for r in rows if int(r["topic"]) == k and int(r["rank"]) <= 10} for k in range(4)
    ]
    assert all(any(words <= set(topic) for words in found) for topic in toy.topics)
    assert json.loads((run / "summary.json").read_text())["final"]["ari"] > 0.95


def test_the_files_agree_with_each_other(run):
    summary = json.loads((run / "summary.json").read_text())
    assert (summary["documents"]["train"], summary["documents"]["test"]) == (320, 80)
    assert {"embed_s", "compile_s", "train_s", "steps"} <= summary["timing"].keys()
    best = max(summary["seeds"], key=lambda seed: seed["quality"])
    assert summary["final"]["seed"] == best["seed"] and best["test_perplexity"] < 80
    assert summary["final"]["npmi"] == pytest.approx(best["npmi"], abs=1e-5)
    seeds = read_csv(run / "seed_topics.csv")
    assert [row for row in seeds if int(row.pop("seed")) == best["seed"]] == read_csv(
        run / "topics.csv"
    )
    history = read_csv(run / "history.csv")
    columns = "seed step epoch loss kl perplexity npmi npmi_strict diversity"
    assert list(history[0]) == columns.split() and len(history) == 3 * 400
    assert (history[-1]["step"], history[-1]["epoch"]) == ("400", "100")
    documents = np.loadtxt(run / "documents.csv", delimiter=",", skiprows=1, usecols=range(7))
    assert documents[:, 0].tolist() == list(range(400))
    assert (documents[:, 1] == documents[:, 3:].argmax(1)).all()
    np.testing.assert_allclose(documents[:, 3:].sum(1), 1, atol=1e-6)


def test_transform_of_the_training_texts_is_documents_csv(run, rltm, toy_files, tmp_path):
    command = ["transform", run, *toy_files[:3], "--out", tmp_path / "again.csv"]
    assert rltm(*command)[0] == 0
    assert (tmp_path / "again.csv").read_bytes() == (run / "documents.csv").read_bytes()
    assert "exists" in rltm(*command)[2]


def kill_after_a_checkpoint(command, out, rltm, monkeypatch):
    with subprocess.Popen(
        [sys.executable, "-m", "rltm_jax", *command, "--set=checkpoint_seconds=0"]
    ) as child:
        while not list(out.glob("checkpoints/seed*")):
            assert child.poll() is None
            time.sleep(0.01)
        child.kill()


def press_ctrl_c(command, out, rltm, monkeypatch):
    """No checkpoint is due, so the only one is that which the signal causes."""

    @contextmanager
    def progress(*_):
        yield lambda steps: steps and signal.raise_signal(signal.SIGINT)

    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    with monkeypatch.context() as patch:
        patch.setattr("rltm_jax.fit.seeds.progress", progress)
        status, _, message = rltm(*command, "--set", "checkpoint_seconds=999")
    signal.signal(signal.SIGINT, former)
    assert status == 130 and "--resume" in message


@pytest.mark.parametrize("stop", [kill_after_a_checkpoint, press_ctrl_c])
def test_a_stopped_run_resumes_byte_for_byte(stop, run, rltm, toy_files, tmp_path, monkeypatch):
    command = ["fit", *toy_files, *LONG, "--out", str(tmp_path)]
    stop(command, tmp_path, rltm, monkeypatch)
    assert "unfinished run" in rltm(*command)[2]
    assert (
        "kl_weight was 5.0 and is now 2.0" in rltm(*command, "--resume", "--set", "kl_weight=2")[2]
    )
    np.save(tmp_path / "other.npy", np.load(toy_files[2])[::-1])
    status, _, message = rltm(*command, "--resume", "--embeddings", tmp_path / "other.npy")
    assert status == 2 and "differ in their embeddings" in message
    assert rltm(*command, "--resume")[0] == 0
    assert json.loads((tmp_path / "summary.json").read_text())["timing"]["resumed_steps"] > 0
    for name in (*SAME, "report.html", "model/model.json"):
        ours, theirs = ((folder / name).read_text() for folder in (tmp_path, run))
        assert ours == theirs, name


def test_a_resumed_run_remembers_no_text(rltm, toy_files, tmp_path, monkeypatch):
    command = ["fit", *toy_files, *LONG, "--out", str(tmp_path)]
    press_ctrl_c([*command, "--no-text"], tmp_path, rltm, monkeypatch)
    assert "hold no text" in rltm(*command, "--resume")[1]
    assert not (tmp_path / "quoted_texts.json").exists()


def test_a_finished_run_is_kept(run, rltm, toy_files):
    before = contents(run)
    status, _, message = rltm("fit", *toy_files, *LONG, "--out", run)
    assert status == 2 and "--overwrite" in message
    status, printed, _ = rltm("fit", *toy_files, *LONG, "--out", run, "--resume")
    assert status == 0 and "top words" in printed and contents(run) == before


def test_a_full_disk_leaves_earlier_outputs_intact(rltm, toy_files, tmp_path, monkeypatch):
    command = ["fit", *toy_files, *PAPER, "--set", "epochs=2", "--out", tmp_path, "--overwrite"]
    assert rltm(*command)[0] == 0
    before = contents(tmp_path)

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("rltm_jax.run_folder.results.write_csv", fail)
        status, _, message = rltm(*command, "--seed", 1)
    assert status == 2 and "No space left" in message
    assert before.items() <= contents(tmp_path).items()
    assert rltm(*command, "--seed", 1)[0] == 0
    assert (tmp_path / "topics.csv").read_bytes() != before[tmp_path / "topics.csv"]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_arrays_that_do_not_fit_fail_cleanly(tmp_path):
    former = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, former[1]))
    try:
        with pytest.raises(OSError) as raised:
            save_arrays(tmp_path / "a", {"x": np.random.default_rng(0).random(9999)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, former)
    assert raised.value.errno == errno.EFBIG and not list(tmp_path.iterdir())


def test_mistakes_exit_2_before_any_long_work(rltm, toy_files, toy, tmp_path, monkeypatch):
    monkeypatch.setattr("rltm_jax.fit.pipeline.train_tasks", None)
    monkeypatch.chdir(tmp_path)
    np.save("short.npy", toy.embeddings[:7])
    np.save("nan.npy", np.where(np.arange(400)[:, None] == 9, np.nan, toy.embeddings))
    np.save("objects.npy", np.array([{}, {}]))
    (tmp_path / "file").touch()
    (tmp_path / "bad.py").write_text("def get_config(:")
    (tmp_path / "mine" / "model").mkdir(parents=True)
    (tmp_path / "mine" / "model" / "weights.pt").touch()
    mistakes = {
        "--out mine --overwrite": "weights.pt is in the way",
        "--text-column txet": "Did you mean 'text'",
        "--split-column label": "The split of row 0",
        "--set kl_wieght=1": "Did you mean 'kl_weight'",
        "--set epochs=many": "whole number",
        "--set estimator=guess": "reinforce, pathwise",
        "--set epochs": "KEY=VALUE",
        "--set n_topics=500": "Too few documents",
        "--seeds 0": "seeds cannot be 0",
        "--config papre": "Did you mean 'paper'",
        "--config bad.py": "cannot be loaded",
        "--config ablation": "rltm sweep",
        "--embeddings short.npy": "7 rows, but there are 400",
        "--embeddings nan.npy": "first in row 9",
        "--embeddings objects.npy": "numpy.save",
        "--embeddings absent.npy": "does not exist",
        "--stop-words absent.txt": "does not exist",
        "--language klingon": "not known",
        "--out file/run": "is a file",
    }
    for flags, cause in mistakes.items():
        status, printed, message = rltm("fit", *toy_files, "--out", "out", *flags.split())
        assert (status, printed) == (2, "") and cause in message, flags
    assert "absent.csv does not exist" in rltm("fit", "absent.csv", "--out", "out")[2]
    (tmp_path / "encoder").mkdir()
    status, _, message = rltm("fit", toy_files[0], "--out", "out", "--encoder", "encoder")
    assert status == 2 and "cannot be loaded" in message and not (tmp_path / "out").exists()


def test_seeds_that_turn_nan_are_named(rltm, toy_files, tmp_path):
    flags = ["--set", "learning_rate=1e30", "--set", "epochs=2", "--out", tmp_path]
    status, _, message = rltm("fit", *toy_files, *PAPER, *flags)
    assert status == 2 and "Stopped seed 2: it turned NaN" in message


def test_one_nan_seed_and_early_stops_leave_a_whole_result(rltm, toy_files, tmp_path, monkeypatch):
    def spoil_seed_1(name, key, hyper, *rest):
        wild = hyper._replace(learning_rate=np.float32(1e30))
        return Task(name, key, wild if name == "seed-1" else hyper, *rest)

    monkeypatch.setattr("rltm_jax.fit.seeds.Task", spoil_seed_1)
    status, _, message = rltm("fit", *toy_files, *PAPER, "--set", "patience=3", "--out", tmp_path)
    assert status == 0 and "Stopped seed 1" in message
    first, second, _ = json.loads((tmp_path / "summary.json").read_text())["seeds"]
    last = [row for row in read_csv(tmp_path / "history.csv") if row["seed"] == "0"][-1]
    assert second["status"].startswith("NaN") and int(last["step"]) == first["steps"] < 4000
    assert first["npmi"] == pytest.approx(float(last["npmi"]))
    assert {row["seed"] for row in read_csv(tmp_path / "seed_topics.csv")} == {"0", "2"}


def test_help_and_topics_import_nothing_heavy(run):
    script = f"import sys; from rltm_jax.cli import main; main(['topics', {str(run)!r}]); "
    script += "sys.exit(len({'jax', 'pandas', 'sklearn', 'torch'} & set(sys.modules)))"
    assert "top words" in subprocess.check_output([sys.executable, "-c", script], text=True)


def test_given_embeddings_need_no_encoder_installed(rltm, toy_files, tmp_path, monkeypatch):
    monkeypatch.setattr("rltm_jax.run_folder.fitting.PACKAGES", ("jax", "not-installed"))
    for name in ("sentence_transformers", "torch"):
        monkeypatch.setitem(sys.modules, name, None)
    assert rltm("fit", *toy_files, *PAPER, "--set", "epochs=2", "--out", tmp_path)[0] == 0
    versions = json.loads((tmp_path / "summary.json").read_text())["versions"]
    assert versions["not-installed"] is None and versions["jax"]


def test_a_run_scores_as_its_summary_says(rltm, toy_files, run):
    final = json.loads((run / "summary.json").read_text())["final"]
    corpus = ["--corpus", toy_files[0], "--json"]
    (scores,) = json.loads(rltm("evaluate", run, *corpus, "--label-column", "label")[1])["sets"]
    for name in ("npmi", "npmi_strict", "diversity", "quality", "inverse_rbo", "ari", "purity"):
        assert scores[name] == pytest.approx(final[name])
    seeds = json.loads(rltm("evaluate", run / "seed_topics.csv", *corpus, "--instability")[1])
    assert seeds["instability"] == pytest.approx(final["seed_instability"])
