import html
import shutil

import numpy as np
import pytest
from helpers import SMALL_MLP, read_csv
from markdown_it import MarkdownIt
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import rltm_jax
from rltm_jax import InputError, load_config
from rltm_jax.config import configs_folder
from rltm_jax.runs.engine import Engine
from rltm_jax.sweeps.grid import expand
from rltm_jax.sweeps.store import RunStore
from rltm_jax.sweeps.sweep import plan_sweep

POINTS = {"initial": 1, "ablation": 32, "ablation_highlights": 7, "bntm": 96, "nytimes": 1}
POINTS |= {"ptht": 25, "clntm_search": 72, "clntm": 6, "policy_dropout": 10, "schedules": 8}
POINTS |= {"policies": 7}


@pytest.mark.parametrize("path", sorted(configs_folder().glob("*.py")), ids=lambda path: path.stem)
def test_every_config_expands(path):
    points = expand(load_config(path.stem), {})
    assert len(points) == POINTS.get(path.stem, 1)
    if path.stem in ("initial", "ablation", "ablation_highlights", "nytimes", "ptht", "clntm"):
        assert all("npmi" in point.published for point in points)


def test_the_papers_figure_stays_only_with_its_own_cell():
    config = load_config("ptht")
    (point,) = expand(config, {"corpus": "tweets", "n_topics": 50, "estimator": "pathwise"})
    assert point.published == {"npmi": 0.39}
    assert (point.config.seed, point.config.vocab_size) == (1321150024, 5097)
    assert not any(point.published for point in expand(config, {"kl_weight": 2}))
    table_5 = [point.published["npmi"] for point in expand(load_config("ablation_highlights"), {})]
    assert table_5 == [0.3848, 0.2795, 0.3379, 0.3414, 0.1932, 0.3769, 0.2650]


@pytest.fixture
def data_dir(toy_files, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(toy_files[0], tmp_path / "data" / "20newsgroups.jsonl")
    shutil.copy(toy_files[2], tmp_path / "data" / "20newsgroups.all-MiniLM-L6-v2.npy")
    return tmp_path / "data"


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes longer than these sweeps' training."""
    monkeypatch.setattr("rltm_jax.sweeps.results.write_plots", lambda *_: None)


def test_dry_run_counts_compilations_and_writes_nothing(rltm, data_dir, tmp_path):
    flags = ["--data-dir", data_dir, "--out", tmp_path / "out", "--seeds", 2, "--dry-run"]
    status, printed, _ = rltm("sweep", "--config", "ablation", *flags)
    assert status == 0 and "32 points, 64 runs, 8 compilations. Estimated memory" in printed
    assert not (tmp_path / "out").exists()


def test_missing_corpora_say_where_to_get_them(data_dir, caplog):
    plan = plan_sweep("clntm", data_dir, None, {})
    assert [one.config.corpus for one in plan.planned] == ["20newsgroups"] * 2
    assert "aclImdb_v1.tar.gz from https://ai.stanford.edu" in caplog.text
    with pytest.raises(InputError, match="LDC2008T19"):
        plan_sweep("nytimes", data_dir, None, {})


def test_a_grid_is_one_vmap_and_equals_its_runs_alone(toy, tmp_path, compilations):
    config = load_config("paper", **SMALL_MLP, epochs=5, seeds=2)
    grid = {"kl_weight": [1, 5], "policy_dropout": [0, 0.3], "chunk_size": 8}
    given = {"texts": toy.texts, "embeddings": toy.embeddings, "labels": toy.labels}
    rows = rltm_jax.sweep(config, tmp_path, **given, **grid)
    assert compilations.count("jit(advance_chunk)") == 1
    corpus = rltm_jax.make_corpus(toy.texts, config, embeddings=toy.embeddings)
    assert len(rows) == 8
    for row in rows:
        alone = rltm_jax.train(config, corpus, **{name: row[name] for name in list(grid)[:2]})
        assert row["loss"] == pytest.approx(
            alone.history["loss"][row["seed"], -4:].mean(), rel=1e-4
        )
    values = [row["npmi"] for row in rows[:2]]
    half = stats.t.ppf(0.95, 1) * stats.sem(values)
    assert f"| {np.mean(values):.3f} ± {half:.3f} |" in (tmp_path / "table.md").read_text()
    assert r"kl\_weight & policy\_dropout" in (tmp_path / "table.tex").read_text()
    assert {path.name for path in (tmp_path / "plots").iterdir()} == {
        f"input-{name}.{suffix}"
        for name in ("curves", "scores")
        for suffix in ("png", "pdf", "svg")
    }


def test_failed_points_are_reported_and_a_stopped_sweep_repeats_nothing(
    rltm, toy_files, tmp_path, monkeypatch, no_plots
):
    command = ["sweep", "--config=paper", "--input", *toy_files, "--seeds=2", "--set=epochs=9"]
    command += ["--set", "hidden_sizes=[16]"]
    command += ["--grid", "learning_rate=1e-3,1e30", "--grid", "n_topics=4,900", "--out"]
    status, printed, message = rltm(*command, tmp_path / "whole")
    assert status == 0 and "2 runs finished and 6 failed" in printed and "900 topics" in message
    errors = [row["error"][:7] for row in read_csv(tmp_path / "whole" / "results.csv")]
    assert sorted(errors) == [""] * 2 + ["NaN at "] * 2 + ["Too few"] * 4

    saved, save = [], RunStore.save

    def save_and_stop(store, one, seed, outcome):
        save(store, one, seed, outcome)
        saved.append((one.number, seed))
        if len(saved) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(RunStore, "save", save_and_stop)
    assert rltm(*command, tmp_path / "parts")[0] == 130
    assert "epochs was 9 and is now 8" in rltm(*command, tmp_path / "parts", "--set", "epochs=8")[2]
    assert rltm(*command, tmp_path / "parts")[0] == 0
    assert len(saved) == len(set(saved)) == 4
    assert read_csv(tmp_path / "parts" / "results.csv") == read_csv(
        tmp_path / "whole" / "results.csv"
    )


def test_more_epochs_labels_and_models_repeat_no_step(toy, tmp_path, monkeypatch, no_plots):
    config = load_config(
        "paper", **SMALL_MLP, seeds=2, learning_rate=3e-3, grid={"kl_weight": [1, 5]}
    )
    given = {"texts": toy.texts, "embeddings": toy.embeddings}
    whole = rltm_jax.sweep(config, tmp_path / "whole", epochs=30, labels=toy.labels, **given)
    rltm_jax.sweep(config, tmp_path / "parts", epochs=20, **given)
    steps, advance = [], Engine.advance

    def counted(*arguments):
        segment = advance(*arguments)
        steps.extend(map(len, segment.histories))
        return segment

    monkeypatch.setattr(Engine, "advance", counted)
    rltm_jax.sweep(config, tmp_path / "parts", epochs=30, **given)
    given |= {"labels": toy.labels, "keep_models": True, "baseline_point": 0}
    rows = rltm_jax.sweep(config, tmp_path / "parts", epochs=30, **given)
    assert rows == whole and sum(steps) == 4 * 10 * 4

    model = rltm_jax.TopicModel.load(tmp_path / "parts" / "models" / "point-1-seed-1")
    topics = model.transform(toy.texts, toy.embeddings).argmax(1)
    assert rows[3]["ari"] == pytest.approx(adjusted_rand_score(toy.labels, topics))
    test = read_csv(tmp_path / "parts" / "comparisons.csv")[0]
    npmis = np.reshape([row["npmi"] for row in rows], (2, 2))
    assert float(test["p"]) == pytest.approx(stats.ttest_rel(*npmis).pvalue, rel=1e-5)
    table = (tmp_path / "parts" / "table.md").read_text()
    assert "| ARI | NMI |" in table and "Holm's p" in table

    rltm_jax.sweep(config, tmp_path / "decays", epochs=2, learning_rate_final=0.1, **given)
    with pytest.raises(InputError, match="schedule of learning_rate depends"):
        rltm_jax.sweep(config, tmp_path / "decays", epochs=3, learning_rate_final=0.1, **given)


def test_own_parts_are_an_axis_and_their_names_stay_text(toy, tmp_path):
    name = r"a|b <i> $\bad{$ *_x_*"
    mine = rltm_jax.Estimator(
        name=name, surrogate=lambda s, _: -(s.advantages * s.log_probs).sum(-1)[0]
    )
    config = load_config("paper", **SMALL_MLP, epochs=3, seeds=1)
    given = {"texts": toy.texts, "embeddings": toy.embeddings, "estimator": ["reinforce", mine]}
    built_in, own = rltm_jax.sweep(config, tmp_path, **given)
    assert name in own["estimator"] and own["loss"] == pytest.approx(built_in["loss"], rel=1e-5)
    for file in ("table.md", "topics.md"):
        page = MarkdownIt("commonmark").enable("table").render((tmp_path / file).read_text())
        assert html.escape(name) in page and "<i>" not in page and "<em>" not in page
    latex = (tmp_path / "table.tex").read_text()
    assert r"a\textbar{}b \textless{}i\textgreater{} \$\textbackslash{}bad\{\$" in latex
    assert r"\toprule" in latex and r"\hline" not in latex
    assert html.escape(name) in (tmp_path / "plots" / "input-curves.svg").read_text()
