import html
import re
import shutil

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, SMALL_MLP, brute_npmi, read_csv
from markdown_it import MarkdownIt
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import rltm_jax
from rltm_jax import InputError, load_config, metrics
from rltm_jax.sweeps import results, tables
from rltm_jax.sweeps.grid import expand
from rltm_jax.sweeps.store import RunStore

CONFIG = load_config("paper", **SMALL_MLP, epochs=5, seeds=2, learning_rate=3e-3)
STEPS = 4  # in an epoch
WRITE_PLOTS = results.write_plots


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    """Drawing takes longer than these sweeps' training."""
    monkeypatch.setattr(results, "write_plots", lambda *_: None)


@pytest.fixture(scope="module")
def corpus(toy):
    return rltm_jax.make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings)


@pytest.fixture
def data_dir(toy_files, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(toy_files[0], tmp_path / "data" / "20newsgroups.jsonl")
    shutil.copy(toy_files[2], tmp_path / "data" / "20newsgroups.all-MiniLM-L6-v2.npy")
    return tmp_path / "data"


def counted(out, corpus, config=CONFIG, **given):
    """A sweep's rows, and the steps that it took for each run."""
    steps = {}

    def count(progress):
        name = f"point-{progress.point}-seed-{progress.seed}"
        steps[name] = steps.get(name, 0) + len(progress.steps)

    return rltm_jax.sweep(config, out, corpus=corpus, callback=count, **given), steps


def topics_of(out, point, seed):
    words = pd.read_csv(out / "topics.csv").query("point == @point and seed == @seed")
    return words.groupby("topic")["word"].agg(list).tolist()


def test_dry_run_counts_compilations_and_writes_nothing(rltm, data_dir, tmp_path):
    flags = ["--data-dir", data_dir, "--out", tmp_path / "out", "--seeds", 2, "--dry-run"]
    status, printed, _ = rltm("sweep", "--config", "ablation", *flags)
    assert status == 0 and "32 points, 64 runs, 8 compilations. Estimated memory" in printed
    assert not (tmp_path / "out").exists()


def test_missing_corpora_say_where_to_get_them(data_dir, caplog):
    rows = rltm_jax.sweep("clntm", None, data_dir=data_dir, dry_run=True)
    assert [row["settings"] for row in rows] == [
        f"corpus=20newsgroups n_topics={k}" for k in (50, 200)
    ]
    assert "aclImdb_v1.tar.gz from https://ai.stanford.edu" in caplog.text
    with pytest.raises(InputError, match="LDC2008T19"):
        rltm_jax.sweep("nytimes", None, data_dir=data_dir, dry_run=True)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"texts": ["a"]}, "Give one of"),
        ({"split": ["train"]}, "go with your own texts"),
        ({"labels": [1, 2]}, "2 labels for 400"),
        ({"vocab_size": [20, 30]}, "vocab_size cannot vary"),
        ({"baseline_point": 3}, "cannot be 3"),
    ],
)
def test_what_does_not_go_with_a_corpus_is_refused(given, message, corpus, tmp_path):
    with pytest.raises(InputError, match=message):
        rltm_jax.sweep(CONFIG, tmp_path / "out", corpus=corpus, **given)
    assert not (tmp_path / "out").exists()


def test_a_grid_is_one_vmap_and_equals_its_runs_alone(toy, corpus, tmp_path, compilations):
    grid = {"kl_weight": [1, 5], "policy_dropout": [0, 0.3], "chunk_size": 8}
    rows = rltm_jax.sweep(CONFIG, tmp_path, texts=toy.texts, embeddings=toy.embeddings, **grid)
    assert sum("advance" in name for name in compilations) == 1 and len(rows) == 8
    for first, second in zip(rows[::2], rows[1::2], strict=True):
        config = load_config(CONFIG, **{name: first[name] for name in list(grid)[:2]})
        losses = rltm_jax.train(config, corpus).history["loss"][:, -STEPS:].mean(1)
        np.testing.assert_allclose([first["loss"], second["loss"]], losses, rtol=1e-4)
    values = [row["npmi"] for row in rows[:2]]
    half = stats.t.ppf(0.95, 1) * stats.sem(values)
    assert f"| {np.mean(values):.3f} ± {half:.3f} " in (tmp_path / "table.md").read_text()
    assert r"kl\_weight & policy\_dropout" in (tmp_path / "table.tex").read_text()
    between = metrics.instability([topics_of(tmp_path, 3, seed) for seed in (0, 1)])
    assert rows[-1]["instability"] == between
    assert f"| {between:.3f} " in (tmp_path / "table.md").read_text()


def test_failed_points_fail_the_command_and_a_stopped_sweep_repeats_nothing(
    rltm, toy_files, tmp_path, monkeypatch
):
    command = ["sweep", "--config=paper", "--input", *toy_files, "--seeds=2", "--set=epochs=9"]
    command += ["--set", "hidden_sizes=[16]"]
    command += ["--grid", "learning_rate=1e-3,1e30", "--grid", "n_topics=4,900", "--out"]
    status, printed, message = rltm(*command, tmp_path / "whole")
    assert status == 2 and "2 runs finished and 6 failed" in message and "900 topics" in message
    assert "| learning_rate " in printed
    rows = read_csv(tmp_path / "whole" / "results.csv")
    assert sorted(row["error"][:7] for row in rows) == [""] * 2 + ["NaN at "] * 2 + ["Too few"] * 4

    saved, save = [], RunStore.save

    def save_and_stop(store, one, seed, *rest):
        save(store, one, seed, *rest)
        saved.append((one.point.number, seed))
        if len(saved) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(RunStore, "save", save_and_stop)
    assert rltm(*command, tmp_path / "parts")[0] == 130
    assert rltm(*command, tmp_path / "parts")[0] == 2
    assert len(saved) == len(set(saved)) == 4
    assert read_csv(tmp_path / "parts" / "results.csv") == rows


def test_more_points_seeds_epochs_labels_and_models_repeat_no_step(toy, corpus, tmp_path):
    given = {"labels": toy.labels, "baseline_point": 0}
    whole, _ = counted(tmp_path / "whole", corpus, epochs=30, kl_weight=[1, 5], **given)
    out = tmp_path / "parts"
    counted(out, corpus, epochs=20, seeds=1, kl_weight=5)
    _, steps = counted(out, corpus, epochs=30, kl_weight=5, keep_models=True)
    assert steps == {"point-0-seed-0": 10 * STEPS, "point-0-seed-1": 30 * STEPS}
    rows, steps = counted(out, corpus, epochs=30, kl_weight=[1, 5], keep_models=True, **given)
    assert rows == whole and steps == {"point-0-seed-0": 30 * STEPS, "point-0-seed-1": 30 * STEPS}

    model = rltm_jax.TopicModel.load(out / "models" / "point-1-seed-1")
    topics = model.transform(toy.texts, embeddings=toy.embeddings).argmax(1)
    assert rows[3]["ari"] == pytest.approx(adjusted_rand_score(toy.labels, topics))
    npmis = np.reshape([row["npmi"] for row in rows], (2, 2))
    p = float(read_csv(out / "comparisons.csv")[0]["p"])
    assert p == pytest.approx(stats.ttest_rel(*npmis).pvalue, rel=1e-5)
    assert re.search(r"(?s)\| ARI +\| NMI .*Holm's p", (out / "table.md").read_text())

    stored = (out / "models" / "point-1-seed-1" / "model.json").read_text()
    _, steps = counted(out, corpus, epochs=30, kl_weight=5)
    assert not steps and not (out / "comparisons.csv").exists()
    assert (out / "models" / "point-0-seed-1" / "model.json").read_text() == stored
    assert not (out / "models" / "point-1-seed-1").exists()


def test_other_settings_or_data_are_other_runs(toy, corpus, tmp_path):
    def steps(corpus=corpus, **settings):
        return sum(counted(tmp_path, corpus, seeds=1, **settings)[1].values()) // STEPS

    assert [steps(epochs=n) for n in (5, 3, 5, [3, 4, 5])] == [5, 3, 0, 4]
    assert [steps(epochs=n, learning_rate_final=0.1) for n in (2, 3, 2)] == [2, 3, 0]
    assert steps(rltm_jax.make_corpus(toy.texts, CONFIG, embeddings=-toy.embeddings)) == 5
    assert [steps(diversity_words=5), steps(overwrite=True)] == [0, 5]


def test_an_edited_reward_gets_new_results(corpus, tmp_path):
    def rewards(sign):
        mine = rltm_jax.Reward(name="mine", value=lambda _, __, x: sign * jnp.sum(x[..., :1], -1))
        return ("words", mine)

    (first,), _ = counted(tmp_path, corpus, seeds=1, rewards=rewards(1))
    (same, flipped), steps = counted(tmp_path, corpus, seeds=1, rewards=[rewards(1), rewards(-1)])
    assert list(steps) == ["point-1-seed-0"] and same["rewards"] != flipped["rewards"]
    assert first["reward_mine"] == same["reward_mine"] > 0 > flipped["reward_mine"]


def test_test_rows_are_scored_and_shape_nothing(toy, tmp_path):
    split = np.repeat(["train", "validation", "test"], [320, 40, 40])
    config = load_config(CONFIG, paper_protocol=False, seeds=1, epochs=20)

    def run(name, rows):
        table = pd.DataFrame({"text": np.array(toy.texts)[rows], "label": toy.labels[rows]})
        given = {"texts": table["text"], "labels": table["label"][::-1], "split": split}
        given |= {"embeddings": toy.embeddings[rows], "keep_models": True}
        return rltm_jax.sweep(config, tmp_path / name, **given)[0]

    row, other = run("a", np.arange(400)), run("b", np.r_[:360, :40])
    differ = {name for name in row if row[name] != other[name]}
    assert "test_npmi" in differ and all(name.startswith("test_") for name in differ)
    tests = [text.split() for text in toy.texts[360:]]
    for name, never in (("test_npmi", 0), ("test_npmi_strict", -1)):
        npmis = [brute_npmi(topic[:10], tests, never) for topic in topics_of(tmp_path / "a", 0, 0)]
        assert row[name] == pytest.approx(np.mean(npmis))
    model = rltm_jax.TopicModel.load(tmp_path / "a" / "models" / "point-0-seed-0")
    topics = model.transform(toy.texts, embeddings=toy.embeddings).argmax(1)
    for name, rows in (("ari", slice(360)), ("test_ari", slice(360, None))):
        assert row[name] == pytest.approx(adjusted_rand_score(toy.labels[rows], topics[rows]))
    assert 30 < row["test_completion_perplexity"] < 80  # of the true model, and of none
    assert "| completion perplexity " in (tmp_path / "a" / "table.md").read_text()


def test_hoyles_protocol_scores_runs_alone_and_in_ensembles(toy, tmp_path):
    given = {"texts": toy.texts, "embeddings": toy.embeddings, "labels": toy.labels}
    rows = rltm_jax.sweep("hoyle", tmp_path, **given, **SMALL)
    assert len({row["learning_rate"] for row in rows}) == 10
    alone, together = pd.read_csv(tmp_path / "ensembles.csv").to_dict("records")
    assert (alone["runs"], alone["ensemble_size"], together["ensemble_size"]) == (10, 1, 5)
    assert alone["ari"] == pytest.approx(np.mean([row["ari"] for row in rows]))
    runs = [topics_of(tmp_path, point, 0) for point in range(10)]
    assert alone["instability"] == pytest.approx(metrics.instability(runs))
    assert together["ari"] > 0.99 and together["instability"] < alone["instability"]


def test_means_over_topic_counts_leave_out_a_seed_that_failed():
    points = expand(load_config("ptht"), {"corpus": "tweets"})
    scores = pd.DataFrame(
        {"point": point.number, "corpus": "tweets", "seed": seed, "npmi": seed + point.number / 10}
        for point in points
        for seed in (0, 1)
    )[:-1].assign(best_npmi=1.0, estimator="pathwise", epochs=1)
    _, averaged = tables.score_tables(points, scores, {"tweets": {"npmi": 0.35}}).values()
    assert averaged.to_numpy().tolist() == [["tweets", "1", "0.200", "1.000", "0.35"]]


def test_own_parts_are_an_axis_and_their_names_stay_text(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(results, "write_plots", WRITE_PLOTS)
    name = r"a|b <i> $\bad{$ *_x_*"
    mine = rltm_jax.Estimator(
        name=name, surrogate=lambda s, _: -(s.advantages * s.log_probs).sum(-1)[0]
    )
    (built_in, own), _ = counted(tmp_path, corpus, seeds=1, estimator=["reinforce", mine])
    assert name in own["estimator"] and own["loss"] == pytest.approx(built_in["loss"], rel=1e-5)
    for file in ("table.md", "topics.md"):
        page = MarkdownIt("commonmark").enable("table").render((tmp_path / file).read_text())
        assert html.escape(name) in page and "<i>" not in page and "<em>" not in page
    latex = (tmp_path / "table.tex").read_text()
    assert r"a\textbar{}b \textless{}i\textgreater{} \$\textbackslash{}bad\{\$" in latex
    assert r"\toprule" in latex and r"\hline" not in latex
    assert html.escape(name) in (tmp_path / "plots" / "input-curves.svg").read_text()
    assert {path.name for path in (tmp_path / "plots").iterdir()} == {
        f"input-{name}.{suffix}"
        for name in ("curves", "scores")
        for suffix in ("png", "pdf", "svg")
    }
