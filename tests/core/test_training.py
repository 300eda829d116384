import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import SMALL_MLP, brute_npmi, normalise
from scipy import special, stats
from sklearn.metrics import adjusted_rand_score

import rltm_jax
from rltm_jax import Hyper, InputError, load_config, make_corpus, train
from rltm_jax.core.gradient import draw_noise
from rltm_jax.core.optimizer import clipped_adamw, schedule_factor
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import make_plan
from rltm_jax.fit.seeds import seed_tasks, train_tasks
from rltm_jax.runs.loop import shuffle_places

CONFIG = load_config("paper", **SMALL_MLP, epochs=10, learning_rate=3e-3)


@pytest.fixture(scope="module")
def corpus(toy):
    split = ["test" if row % 5 == 0 else "train" for row in range(400)]
    return make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings, split=split)


@pytest.fixture(scope="module")
def result(corpus):
    return train(CONFIG, corpus, 3)


def test_every_step_is_recorded_and_the_short_batch_is_used(result):
    assert result.state.step.tolist() == [40] * 3  # 320 documents: three batches and 20 left
    assert all(x.shape == (3, 40) and np.isfinite(x).all() for x in result.history.values())
    assert len({float(loss) for loss in result.history["loss"][:, -1]}) == 3


def test_recorded_metrics_match_brute_force_at_the_last_and_best_epoch(result, corpus, toy):
    documents = [text.split() for text in toy.texts]
    at_epochs = result.history["npmi"][0, 3::4]
    assert result.best_epoch[0] == at_epochs.argmax() + 1
    for params, step in (
        (result.state.params, -1),
        (result.best_params, 4 * result.best_epoch[0] - 1),
    ):
        topics = np.array(corpus.vocabulary)[np.argsort(-params["beta"][0])[:, :10]]
        for name, never in (("npmi", 0), ("npmi_strict", -1)):
            expected = np.mean([brute_npmi(topic, documents, never) for topic in topics])
            assert result.history[name][0, step] == pytest.approx(expected, abs=1e-5)
        assert result.history["diversity"][0, step] == pytest.approx(len(set(topics.flat)) / 40)


def test_held_out_figures_match_numpy(result, corpus):
    params = jax.tree.map(lambda x: x[0], result.state.params)
    embeddings, counts = corpus.embeddings[::5], corpus.counts.toarray()[::5]

    def network(p):
        hidden = embeddings @ p["embeddings"].T + p["bias"]
        return hidden * stats.norm.cdf(hidden) @ p["layer_1"]["kernel"] + p["layer_1"]["bias"]

    mean, log_std = (network(params["policy"][name]) for name in ("mean", "log_std"))
    std, prior = np.exp(normalise(log_std)), params["prior"]
    spread = (std**2 + (mean - prior["mean"]) ** 2) / prior["std"] ** 2
    kl = (np.log(prior["std"] / std) + spread / 2 - 0.5).sum(1).mean()
    noise = draw_noise(jax.random.key(0), 100, make_plan(CONFIG, corpus).program.spec)
    theta = stats.norm.pdf(noise.actions[:80, 0]) / std
    likelihood = (counts * special.log_softmax(normalise(theta @ params["beta"]), 1)).sum()
    expected = {
        "kl": kl,
        "loss": 5 * kl - likelihood / 80,
        "perplexity": np.exp(-likelihood / counts.sum()),
    }
    assert {name: result.held_out[name][0] for name in expected} == pytest.approx(
        expected, rel=1e-4
    )


def test_seeds_are_independent_and_share_a_compilation(result, corpus, compilations):
    together = train(load_config(CONFIG, chunk_size=3), corpus, 5)
    train(load_config(CONFIG, chunk_size=3, kl_weight=1, epochs=3, seed=1), corpus, 6)
    assert compilations.count("jit(advance_chunk)") == 1
    np.testing.assert_allclose(together.history["loss"][:3], result.history["loss"], rtol=1e-3)


def test_patience_stops_a_run_after_its_best_epoch(corpus):
    stopped = train(load_config(CONFIG, epochs=500, patience=2), corpus, 3)
    assert (stopped.state.step == 4 * (stopped.best_epoch + 2)).all()
    assert (np.isfinite(stopped.history["loss"]).sum(1) == stopped.state.step).all()


def test_train_runs_under_jit_vmap_and_scan(result, corpus):
    def losses(weight):
        return train(CONFIG, corpus, 2, kl_weight=weight).history["loss"]

    nested = jax.jit(
        lambda grid: jax.lax.scan(lambda _, x: (None, jax.vmap(losses)(x)), None, grid)
    )
    found = nested(jnp.array([[5.0, 1.0]]))[1][0]
    np.testing.assert_allclose(found[0], result.history["loss"][:2], rtol=1e-3)
    assert (found[1, :, 0] < found[0, :, 0] - 1).all()


def test_a_nan_run_stops_and_its_neighbour_finishes(result, corpus):
    plan = make_plan(load_config(CONFIG, chunk_size=3, seeds=5), corpus)
    good, bad, *_ = seed_tasks(plan)
    bad = bad._replace(hyper=plan.hyper._replace(learning_rate=np.float32(1e30)))
    runs = train_tasks(plan, Inputs(plan.config, corpus), [good, bad])
    assert runs.state.failed.tolist() == [False, True] and np.isnan(runs.history["loss"][1, -1])
    np.testing.assert_allclose(runs.history["loss"][0], result.history["loss"][0], rtol=1e-3)


@pytest.mark.parametrize("name", ["prodlda", "nvlda"])
def test_older_models_learn_without_embeddings(name, toy):
    config = load_config(name, **SMALL_MLP, learning_rate=0.01, adam_b1=0.9)
    corpus = make_corpus(toy.texts, config)
    spec, hyper = rltm_jax.configure(config, corpus)
    batch = rltm_jax.make_batch(config, corpus)

    @jax.jit
    def fit(key):
        def step(_, state):
            return rltm_jax.train_step(state, batch, hyper, spec)[0]

        state = jax.lax.fori_loop(0, 400, step, rltm_jax.init(key, spec))
        return rltm_jax.proportions(state, batch, hyper, spec)

    assert batch.embeddings is None
    assert adjusted_rand_score(toy.labels, fit(jax.random.key(0)).argmax(1)) > 0.6


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_an_epoch_visits_every_document_once(size):
    places, shuffle = np.arange(1000) % size, jax.jit(shuffle_places)
    first, second = (shuffle(places, size, jax.random.key(i)).tolist()[:size] for i in (0, 1))
    assert sorted(first) == list(range(size))
    assert size < 1000 or abs(np.corrcoef([first, second, range(size)]) - np.eye(3)).max() < 0.12


def test_schedules_warm_up_and_decay():
    factors = np.asarray(schedule_factor(jnp.arange(101), 100, 0.1, 0.2))
    np.testing.assert_allclose(factors[[0, 4, 9, 55, 100]], [0.1, 0.5, 1, 0.6, 0.2], atol=1e-6)
    assert (np.asarray(schedule_factor(jnp.arange(101), 100, 0.0, 1.0)) == 1).all()


def test_weights_decay_and_biases_do_not():
    params = {"beta": jnp.ones(1), "prior": {"std": jnp.ones(1)}, "policy": {"bias": jnp.ones(1)}}
    optimizer = clipped_adamw(Hyper(learning_rate=0.5, weight_decay=0.1, beta_rate_factor=3.0))
    zeros = jax.tree.map(jnp.zeros_like, params)
    updates, _ = optimizer.update(zeros, optimizer.init(params), params)
    np.testing.assert_allclose(np.ravel(jax.tree.leaves(updates)), [-0.15, 0, -0.05], atol=1e-7)


def test_clashing_switches_are_refused(corpus):
    with pytest.raises(InputError, match="biases REINFORCE"):
        train(load_config("prodlda", estimator="reinforce"), corpus)
    with pytest.raises(InputError, match="kl_weight"):
        train(CONFIG, corpus, kl_wieght=1)
