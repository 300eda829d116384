"""Rewards on the topics' words, rewards on the host, and a user's own columns."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from helpers import SMALL_MLP, brute_npmi, normalise

import rltm_jax
from rltm_jax import InputError, Reward, TopicReward, load_config, make_corpus, train
from rltm_jax.core.parts import topic_rewards
from rltm_jax.core.parts.rewards import coherence, diversity
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import make_plan

CONFIG = load_config("paper", **SMALL_MLP, epochs=30, learning_rate=0.01)
EVEN = TopicReward("even", lambda words: 1e6 + 1e3 * (words % 2 == 0).sum(1))
GAINS = jnp.array([0.3, -1.0, 2.0, 0.5, 1.0])


@pytest.fixture(scope="module")
def corpus(toy):
    columns = {"row": np.arange(400), "wanted": (toy.labels + 1) % 4}
    is_test = np.arange(400) % 5 == 0
    split = np.where(is_test, "test", "train")
    return make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings, split=split, columns=columns)


def top_ten(result):
    return np.argsort(-np.asarray(result.state.params["beta"]), -1)[..., :10]


def expected_reward(beta, value):
    """Over every pair of ordered lists of two words, for two topics."""
    centred = beta - beta.mean(1, keepdims=True)
    weights = jnp.exp(centred / jnp.sqrt(beta.var(1, keepdims=True) + 1e-5) / 0.3)
    first, second = np.array(list(itertools.permutations(range(5), 2))).T
    total = weights.sum(1, keepdims=True)
    chances = weights[:, first] / total * weights[:, second] / (total - weights[:, first])
    lists = np.stack([first, second], 1)
    pairs = np.array(list(itertools.product(lists, lists)))
    return jnp.outer(*chances).ravel() @ jax.vmap(lambda x: value(x).sum())(pairs)


@pytest.mark.parametrize(
    "value",
    [
        lambda words: GAINS[words].prod(1),
        lambda words: GAINS[words],
        lambda words: 1.0 * (words[0, :, None] == words[1]).any(),
    ],
    ids=["a topic", "a word", "all topics"],
)
def test_the_gradient_is_that_of_the_enumerated_expectation(value):
    beta = jnp.array([[0.5, 0.4, 0.3, 0.45, -2.0], [0.2, 0.5, 0.4, -2.0, 0.35]])
    reward = TopicReward("tiny", value, top=2)
    keys = jax.random.split(jax.random.key(0), 20_000)
    found = jax.jit(
        jax.vmap(lambda key: topic_rewards.estimate_gradient(reward, key, beta, 0.3)[0])
    )(keys)
    exact = jax.jit(jax.grad(expected_reward), static_argnums=1)(beta, value)
    errors = found.std(0) / len(keys) ** 0.5
    assert abs(exact).max() > 15 * errors.max()
    assert (abs(found.mean(0) - exact) < 4 * errors + 1e-4).all()


def test_the_built_in_rewards_are_strict_npmi_and_diversity(corpus):
    lists = np.array([[0, 5, 9, 33], [0, 1, 2, 70], [5, 0, 41, 60]])
    documents = [np.flatnonzero(row) for row in corpus.counts.toarray()]
    found = coherence().value(lists, rltm_jax.count_cooccurrence(corpus.counts))
    expected = [brute_npmi(words, documents, -1) for words in lists]
    np.testing.assert_allclose(found.mean(1), expected, atol=1e-5)
    assert float(diversity(vocab_size=80).value(lists).mean()) == pytest.approx(9 / 12)


def test_a_reward_of_any_scale_moves_the_top_words_and_resumes(corpus, tmp_path):
    config = load_config(CONFIG, rewards=["words", EVEN])
    rewarded = train(config, corpus, 1)
    off = train(config, corpus, 1, topic_reward_weight=0.0)
    assert (top_ten(off) % 2 == 0).mean() < 0.65 < 0.75 < (top_ten(rewarded) % 2 == 0).mean()
    earned = rewarded.history["reward_even"][0]
    assert earned[-10:].mean() > earned[:10].mean() + 1000
    train(load_config(config, epochs=7), corpus, 1, checkpoints=tmp_path)
    resumed = train(config, corpus, 1, checkpoints=tmp_path)
    jax.tree.map(np.testing.assert_array_equal, resumed.state, rewarded.state)


def test_coherence_is_learned_from_the_training_documents_alone(corpus):
    config = load_config("coherent", **SMALL_MLP, epochs=30, topic_reward_start=0.0)
    table = Inputs(config, corpus).feed.tables(make_plan(config, corpus).program).training
    present = corpus.counts[corpus.train_rows] > 0
    assert table.n_documents == 320 and (table.word_counts == present.sum(0)).all()
    earned, shunned = (
        train(config, corpus, 1, coherence_weight=weight).history["reward_coherence"][0, -5:].mean()
        for weight in (1.0, -1.0)
    )
    assert earned > shunned + 0.2


def test_plain_python_is_called_as_seldom_as_asked_and_its_errors_end_one_job(corpus):
    calls, rows = [], []
    broken = threading.Semaphore(0)

    class JudgeIsAwayError(Exception):
        pass

    def judge(words):
        if broken.acquire(blocking=False):
            raise JudgeIsAwayError("back at noon")
        calls.append(type(words))
        return [[word % 2 == 0 for word in topic] for topic in words.tolist()]

    def as_wanted(params, batch, theta):
        rows.extend(batch.columns["row"].tolist())
        return np.equal(theta.argmax(1), batch.columns["wanted"])

    rewards = [
        "words",
        TopicReward("judge", judge, weight=3.0, host=True, every=10),
        Reward(name="wanted", value=as_wanted, weight=300.0, host=True),
    ]
    config = load_config(CONFIG, rewards=rewards, policy="categorical", learning_rate=0.02)
    result = train(config, corpus, 1)
    assert calls == [np.ndarray] * (12 * topic_rewards.DRAWS)  # of 120 steps
    assert set(np.bincount(rows)[corpus.train_rows]) == {2 * 30}  # the action and its baseline
    assert (top_ten(result) % 2 == 0).mean() > 0.75
    assert result.history["reward_wanted"][0, -5:].mean() > 0.9

    both_run = threading.Barrier(2)

    def job():
        arrivals = []

        def break_once_both_run(progress):
            if not arrivals:
                arrivals.append(both_run.wait(60))
                if arrivals == [0]:
                    broken.release()

        return train(config, corpus, 1, callback=break_once_both_run)

    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(job) for _ in range(2)]
    spared, failed = sorted(jobs, key=lambda job: job.exception() is not None)
    np.testing.assert_array_equal(spared.result().history["loss"], result.history["loss"])
    with pytest.raises(JudgeIsAwayError, match="back at noon") as raised:
        failed.result()
    assert raised.traceback[-1].name == "judge"


def trace(corpus, **settings):
    spec, hyper = rltm_jax.configure(load_config(CONFIG, **settings), corpus)
    batch = rltm_jax.Batch(corpus.embeddings[:8], corpus.counts[:8])

    def step(key):
        return rltm_jax.train_step(rltm_jax.init(key, spec), batch, hyper, spec)[1]

    return jax.eval_shape(step, jax.random.key(0))


@pytest.mark.parametrize(
    "reward, message",
    [
        (TopicReward("a", lambda words: np.unique(words).size), "host=True"),
        (TopicReward("b", lambda words: [len(set(x.tolist())) for x in words]), "host=True"),
        (Reward(name="c", value=lambda _, __, theta: np.asarray(theta)[:, 0]), "host=True"),
        (TopicReward("d", lambda words: words[:, :3]), r"shape \(4, 3\)"),
        (TopicReward("e", lambda words: words, top=80), "has only 80"),
        ("coherence", "needs `cooccurrence`"),
    ],
)
def test_a_reward_that_cannot_run_says_why(reward, message, corpus):
    with pytest.raises(InputError, match=message):
        trace(corpus, rewards=["words", reward])


@pytest.mark.parametrize(
    "parts",
    [
        {"estimator": "ppo"},
        {"estimator": "rloo", "policy": "dirichlet"},
        {"estimator": "exact", "policy": "categorical"},
    ],
    ids=str,
)
def test_every_reward_has_a_column_under_any_policy(parts, corpus):
    found = trace(corpus, rewards=["words", EVEN, "diversity"], **parts)
    assert {"reward_words", "reward_even", "reward_diversity"} < set(found)


def test_a_reward_that_ignores_theta_is_pointed_to_topic_rewards(corpus, caplog):
    trace(corpus, rewards=["words", Reward(name="sum", value=lambda _, __, x: x.sum(1))])
    assert "TopicReward" not in caplog.text
    blind = Reward(name="blind", value=lambda p, _, x: jnp.full(len(x), p["beta"].max()))
    trace(corpus, rewards=["words", blind])
    assert "'blind' does not depend on θ" in caplog.text and "TopicReward" in caplog.text


def test_the_exact_estimator_gives_the_gradient_of_the_expected_reward(corpus):
    settings = {"policy": "categorical", "estimator": "exact", "network": "linear"}
    config = load_config(CONFIG, kl_weight=0.0, **settings)
    spec, hyper = rltm_jax.configure(config, corpus)
    batch = rltm_jax.Batch(corpus.embeddings[:20], corpus.counts[:20])
    params = rltm_jax.init(jax.random.key(0), spec).params
    params = optax.tree.add(params, optax.tree.random_like(jax.random.key(1), params))
    gradient = jax.jit(rltm_jax.loss_and_gradient, static_argnums=4)(
        params, batch, jax.random.key(2), hyper, spec
    )[1]["policy"]["logits"]["bias"]
    head, logits = params["policy"]["logits"], normalise(np.asarray(params["beta"], float))
    earned = batch.counts @ np.asarray(jax.nn.log_softmax(logits)).T
    shares = np.asarray(jax.nn.softmax(batch.embeddings @ head["embeddings"].T + head["bias"]))
    expected = -(shares * (earned - (shares * earned).sum(1, keepdims=True))).mean(0)
    np.testing.assert_allclose(gradient, expected, rtol=1e-2, atol=1e-3)


@pytest.mark.parametrize("column", [np.arange(399), ["a"] * 400])
def test_a_column_that_no_reward_could_read_is_refused(column, toy):
    with pytest.raises(InputError, match="'mine'"):
        make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings, columns={"mine": column})
