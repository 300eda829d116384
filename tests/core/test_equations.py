"""The paper's equations against SciPy and brute force."""

import jax
import numpy as np
import pytest
from helpers import brute_npmi, normalise
from scipy import sparse, special, stats

import rltm_jax
from rltm_jax import Batch, Hyper, InputError, Spec, core
from rltm_jax.core.decoder import log_likelihood, product_of_experts
from rltm_jax.scores.cooccurrence import make_postings

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(0.3, (77, 12))
EMBEDDINGS = RNG.normal(size=(77, 6)).astype("f")
SPEC = Spec(n_topics=3, vocab_size=12, embedding_size=6, hidden_sizes=(5,))
IDS = np.array([[0, 1, 2, 3], [11, 4, 0, 7], [8, 9, 10, 4]])


def test_infer_gives_each_term_of_the_weighted_elbo():
    key = jax.random.key(0)
    like = jax.eval_shape(lambda: rltm_jax.init(key, SPEC)).params
    params = jax.tree.map(lambda x: RNG.normal(0, 0.5, x.shape).astype("f"), like)
    params["prior"]["std"] = np.array([0.7, 1.0, 1.4], "f")

    @jax.jit
    def both(params):
        batch = Batch(EMBEDDINGS, COUNTS)
        loss = rltm_jax.loss(params, batch, key, Hyper(inference_dropout=0.0), SPEC)
        return core.infer(params, batch, key, Hyper(), SPEC), loss

    def network(p):
        hidden = EMBEDDINGS @ p["embeddings"].T + p["bias"]
        return hidden * stats.norm.cdf(hidden) @ p["layer_1"]["kernel"] + p["layer_1"]["bias"]

    found, loss = jax.device_get(both(params))
    mean = network(params["policy"]["mean"])
    std = np.exp(normalise(network(params["policy"]["log_std"])))
    np.testing.assert_allclose(found.policy["mean"], mean, atol=1e-5)
    assert stats.kstest(((found.action - mean) / std).ravel(), "norm").pvalue > 0.01
    np.testing.assert_allclose(found.theta, stats.norm.pdf(found.action, mean, std), rtol=1e-3)
    log_probs = special.log_softmax(normalise(found.theta @ params["beta"]), 1)
    np.testing.assert_allclose(found.rewards["words"], (COUNTS * log_probs).sum(1), atol=1e-3)
    plain = log_likelihood(COUNTS, jax.jit(product_of_experts)(found.theta, params["beta"]))
    np.testing.assert_allclose(found.rewards["words"], plain, atol=1e-3)
    policy = stats.norm(mean[0], std[0])
    prior = stats.norm(params["prior"]["mean"], params["prior"]["std"])
    grid = np.linspace(-40, 40, 8001)[:, None]
    kl = 0.01 * (policy.pdf(grid) * (policy.logpdf(grid) - prior.logpdf(grid))).sum()
    assert found.kl[0] == pytest.approx(kl, rel=1e-4)
    assert loss == pytest.approx(np.mean(5 * found.kl - found.rewards["words"]), rel=1e-5)


@pytest.mark.parametrize("count", [rltm_jax.count_cooccurrence, make_postings])
def test_npmi_diversity_and_quality_are_jittable_and_exact(count):
    counts = COUNTS[COUNTS.any(1)]
    counts[counts[:, 0] > 0, 1] = 0
    counts = counts[counts.any(1)]
    beta = np.zeros((3, 12))
    np.put_along_axis(beta, IDS, [[4, 3, 2, 1]], 1)

    @jax.jit
    def scores(beta, table):
        ids = core.top_ids(beta, 4)
        both = [core.npmi(ids, table), core.npmi(ids, table, strict=True)]
        return ids, both, core.diversity(ids), core.quality(ids, table)

    ids, both, diversity, quality = scores(beta, count(sparse.csr_array(counts)))
    documents = [np.flatnonzero(row) for row in counts]
    expected = [[brute_npmi(topic, documents, never) for topic in IDS] for never in (0, -1)]
    assert ids.tolist() == IDS.tolist() and expected[0] != expected[1]
    np.testing.assert_allclose(both, expected, atol=1e-5)
    assert float(diversity) == pytest.approx(10 / 12)
    assert float(quality) == pytest.approx(np.mean(expected[0]) * 10 / 12, abs=1e-5)


def step(hyper, table=None):
    def traced(key, hyper):
        state = rltm_jax.init(key, SPEC)
        return rltm_jax.train_step(state, Batch(EMBEDDINGS, COUNTS), hyper, SPEC, table)

    return jax.eval_shape(traced, jax.random.key(0), hyper)


def test_a_table_of_another_vocabulary_is_refused():
    smaller = rltm_jax.count_cooccurrence(COUNTS[:, :11])
    for table in (smaller, rltm_jax.count_cooccurrence(np.tile(COUNTS, 2))):
        with pytest.raises(InputError, match="words, and the model 12"):
            step(Hyper(), table)
    with pytest.raises(InputError, match="count_cooccurrence"):
        step(Hyper(), COUNTS.T @ COUNTS)
    with pytest.raises(InputError, match="has 11 words"):
        core.npmi(IDS, smaller)
    assert np.isnan(jax.jit(core.npmi)(IDS, smaller)).tolist() == [False, True, False]


@pytest.mark.parametrize("name", ["learning_rate_warmup", "kl_weight_final", "topic_cooling"])
def test_a_schedule_without_a_number_of_steps_is_refused(name):
    for attempt in (
        lambda: Hyper(**{name: 0.5}),
        lambda: Hyper()._replace(**{name: 0.5}),
        lambda: jax.vmap(lambda x: Hyper(**{name: x}))(np.ones(2)),
    ):
        with pytest.raises(InputError, match=f"{name} needs .* total_steps"):
            attempt()
    assert Hyper(**{name: 0.5}, total_steps=10).total_steps == 10
    assert getattr(jax.tree.map(lambda x: 0.5, Hyper()), name) == 0.5
