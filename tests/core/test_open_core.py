"""A researcher's own parts, made here from public names alone."""

import json
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import linen as nn
from helpers import SMALL_MLP
from jax.flatten_util import ravel_pytree
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import rltm_jax
from rltm_jax import (
    Batch,
    Distribution,
    Estimator,
    Hyper,
    InputError,
    Reward,
    Spec,
    TopicModel,
    load_config,
    train,
)

CONFIG = load_config("paper", **SMALL_MLP, epochs=10, learning_rate=3e-3)


class Linear(nn.Module):
    @nn.compact
    def __call__(self, batch, dropout):
        return nn.Dense(4)(dropout(5 * batch.embeddings, 7))


EXPONENTIAL = Distribution(
    name="exponential",
    heads=("log_mean",),
    sample=lambda key, p: jnp.exp(p["log_mean"]) * jax.random.exponential(key, (4,)),
    log_prob=lambda action, p: -p["log_mean"] - action * jnp.exp(-p["log_mean"]),
    kl=lambda p, _: (jnp.exp(p["log_mean"]) - p["log_mean"] - 1).sum(),
    mean=lambda p: jnp.exp(p["log_mean"]),
)
SIGNS = Estimator(
    name="signs",
    surrogate=lambda s, _: -(jnp.sign(s.rewards - s.rewards.mean(0)) * s.log_probs.sum(-1)).sum(0),
    actions=2,
)
# Documents with the first word of the vocabulary are to go to topic 2.
FIRST_WORD = Reward(
    name="first word",
    value=lambda _, batch, theta: (
        (rltm_jax.dense_counts(batch.counts)[:, 0] > 0) * (theta.argmax(1) == 2)
    ),
    weight=100.0,
    differentiable=False,
)
OWN = {
    "network": Linear(),
    "policy": EXPONENTIAL,
    "estimator": SIGNS,
    "rewards": ["words", FIRST_WORD],
    "metrics": {"beta_norm": lambda state: jnp.linalg.norm(state.params["beta"])},
    "optimizer": optax.chain(optax.clip(1.0), optax.rmsprop(0.02, momentum=0.5)),
    "kl_weight": 0.1,
}


@pytest.fixture(scope="module")
def corpus(toy):
    return rltm_jax.make_corpus(toy.texts, CONFIG, embeddings=toy.embeddings)


@pytest.fixture(scope="module")
def own(corpus):
    return train(load_config(CONFIG, epochs=40), corpus, 2, **OWN)


@pytest.fixture(scope="module")
def result(corpus):
    return train(CONFIG, corpus, 2)


def test_an_own_network_distribution_and_estimator_find_the_topics(own, corpus, toy):
    assert own.state.params["policy"]["Dense_0"]["kernel"].shape == (2, 24, 4)
    theta = own.model(corpus).policy_theta(toy.texts, toy.embeddings)
    assert adjusted_rand_score(toy.labels, theta.argmax(1)) > 0.3  # chance is 0


def test_an_own_reward_needs_no_gradient(own, corpus, toy):
    has_it = corpus.counts[:, [0]].toarray().ravel() > 0
    for seed in (0, 1):
        theta = own.model(corpus, seed).policy_theta(toy.texts, toy.embeddings)
        assert (theta[has_it].argmax(1) == 2).mean() > 0.9


def test_an_own_metric_is_recorded_at_every_step(own):
    norms = np.linalg.norm(own.state.params["beta"], axis=(1, 2))
    assert own.history["beta_norm"].shape == (2, 160)
    np.testing.assert_allclose(own.history["beta_norm"][:, -1], norms, rtol=1e-5)


def test_own_parts_resume_from_checkpoints_and_no_others_do(own, corpus, tmp_path):
    train(load_config(CONFIG, epochs=15), corpus, 1, checkpoints=tmp_path, **OWN)
    longer = train(load_config(CONFIG, epochs=40), corpus, 2, checkpoints=tmp_path, **OWN)
    assert longer.timing["resumed_steps"] == 60
    jax.tree.map(
        np.testing.assert_array_equal, (longer.state, longer.history), (own.state, own.history)
    )
    other = optax.chain(optax.clip(1.0), optax.rmsprop(0.03, momentum=0.5))
    with pytest.raises(InputError, match="optimizer was own:optimizer"):
        train(
            load_config(CONFIG, epochs=40),
            corpus,
            2,
            checkpoints=tmp_path,
            **OWN | {"optimizer": other},
        )
    (tmp_path / "run.json").unlink()
    with pytest.raises(InputError, match="holds other files"):
        train(CONFIG, corpus, checkpoints=tmp_path)


def test_ctrl_c_while_progress_is_shown_loses_no_step(corpus, tmp_path, monkeypatch):
    shown = []

    def interrupt(n_steps):
        shown.append(n_steps)
        raise KeyboardInterrupt

    config = load_config(CONFIG, epochs=40)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr("rltm_jax.fit.seeds.progress", lambda *_: nullcontext(interrupt))
        train(config, corpus, 1, checkpoints=tmp_path, **OWN)
    resumed = train(config, corpus, 1, checkpoints=tmp_path, **OWN)
    assert resumed.timing["resumed_steps"] == shown[0] > 0


def test_a_model_with_own_parts_is_saved_without_them(own, corpus, toy, tmp_path):
    model = own.model(corpus)
    model.save(tmp_path / "model")
    model.report(tmp_path / "report.html")
    config = json.loads((tmp_path / "model" / "model.json").read_text())["model"]["config"]
    assert config["policy"] == "own:exponential"
    loaded, given = TopicModel.load(tmp_path / "model"), (toy.texts, toy.embeddings)
    np.testing.assert_allclose(loaded.transform(*given), model.proportions_, atol=1e-12)
    with pytest.raises(InputError, match="network of your own"):
        loaded.policy_theta(*given)
    loaded.set_params(settings={name: OWN[name] for name in ("network", "policy")})
    np.testing.assert_array_equal(loaded.policy_theta(*given), model.policy_theta(*given))


def test_the_gradient_of_the_public_loss_is_the_one_that_training_uses(corpus):
    parts = {"estimator": "rloo", "rewards": ["words", "embedding"], "actions": 2}
    config = load_config(CONFIG, optimizer=optax.sgd(1.0), micro_batch_size=32, **parts)
    spec, hyper = rltm_jax.configure(config, corpus)
    hyper = hyper._replace(embedding_weight=2.0, kl_weight=optax.linear_schedule(1.0, 9.0, 8))
    batch = Batch(corpus.embeddings[:100], corpus.counts[:100])
    assert sparse.issparse(corpus.counts[:100])

    @jax.jit
    def both(hyper, batch):
        state = rltm_jax.init(jax.random.key(0), spec)._replace(step=jnp.int32(3))
        after, metrics = rltm_jax.train_step(state, batch, hyper, spec)
        loss, gradient = jax.value_and_grad(rltm_jax.loss)(
            state.params, batch, state.step_key, hyper, spec, state.step
        )
        taken = optax.tree.sub(state.params, after.params)
        return loss, metrics["loss"], ravel_pytree(gradient)[0], ravel_pytree(taken)[0]

    loss, reported, gradient, taken = both(hyper, batch)
    assert float(loss) == pytest.approx(float(reported), rel=1e-5)
    np.testing.assert_allclose(gradient, taken, atol=1e-4 * abs(taken).max())


def test_going_on_from_a_state_equals_one_longer_run(result, corpus):
    first = train(load_config(CONFIG, epochs=6), corpus, 2)
    second = train(load_config(CONFIG, epochs=4), corpus, state=first.state)
    jax.tree.map(np.testing.assert_array_equal, second.state, result.state)
    np.testing.assert_array_equal(second.history["loss"], result.history["loss"][:, 24:])
    assert (second.best_epoch == second.by_epoch()["npmi"].argmax(1) + 1).all()
    with pytest.raises(InputError, match="other parameters"):
        train(load_config(CONFIG, n_topics=5), corpus, state=first.state)


def test_a_callback_sees_every_step_once(result, corpus):
    seen = []
    train(CONFIG, corpus, 2, callback=seen.append)
    for seed in (0, 1):
        own = [progress for progress in seen if progress.seed == seed]
        assert len(own) > 1 and np.concatenate([x.steps for x in own]).tolist() == [*range(1, 41)]
        assert (
            np.concatenate([x.metrics["npmi"] for x in own]) == result.history["npmi"][seed]
        ).all()
        assert own[0].state.step == own[0].steps[-1]
    with pytest.raises(InputError, match="outside jit"):
        jax.jit(lambda x: train(CONFIG, corpus, 1, kl_weight=x, callback=print))(1.0)


def test_a_schedule_as_the_rate(result, corpus):
    stops = optax.piecewise_constant_schedule(3e-3, {20: 0.0})
    found = train(CONFIG, corpus, 2, learning_rate=stops, metrics=["topic_similarity"])
    np.testing.assert_allclose(
        found.history["loss"][:, :21], result.history["loss"][:, :21], rtol=1e-5
    )
    similarity = found.history["topic_similarity"]
    assert (np.ptp(similarity[:, 20:], axis=1) == 0).all() and np.ptp(similarity[0, :20]) > 0
    expected = np.corrcoef(found.state.params["beta"][0])[np.triu_indices(4, 1)].mean()
    assert similarity[0, -1] == pytest.approx(expected, abs=1e-5)


def test_a_result_gives_words_proportions_curves_and_models(result, corpus):
    model = jax.tree.map(jnp.asarray, result).model(corpus, seed=1)
    words = rltm_jax.top_words(result.state, corpus.vocabulary)
    assert model.topics()["words"].tolist() == words[1] != words[0]
    spec, hyper = rltm_jax.configure(CONFIG, corpus)
    state = jax.tree.map(lambda x: x[1], result.state)
    proportions = jax.jit(rltm_jax.proportions, static_argnums=3)
    shares = proportions(state, rltm_jax.make_batch(CONFIG, corpus), hyper, spec)
    assert (shares.argmax(1) == model.proportions_.argmax(1)).all()
    curve = rltm_jax.plots.curves(result).axes[1].lines[0].get_ydata()
    np.testing.assert_allclose(curve, result.history["npmi"][:, 3::4].mean(0), atol=1e-6)
    with pytest.raises(InputError, match="no seed 2"):
        result.model(corpus, seed=2)


def test_ppo_makes_several_updates_from_one_draw(corpus):
    """With a rate too small to move a ratio, n updates are n times REINFORCE's one."""
    batch = rltm_jax.make_batch(CONFIG, corpus, range(100))

    def change(**parts):
        config = load_config(CONFIG, optimizer=optax.sgd(1e-10), micro_batch_size=100, **parts)
        spec, hyper = rltm_jax.configure(config, corpus)
        after, _ = rltm_jax.train_step(rltm_jax.init(jax.random.key(0), spec), batch, hyper, spec)
        return after.params["policy"]["log_std"]["bias"]  # it starts at zero

    once, thrice = jax.jit(lambda: (change(), change(estimator="ppo", ppo_updates=3)))()
    np.testing.assert_allclose(thrice, 3 * once, atol=0.1 * abs(once).max())


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ({"estimator": "typo"}, "reinforce, pathwise, rloo, ppo"),
        ({"policy": "beta"}, "gaussian, dirichlet, categorical"),
        ({"rewards": ["wrods"]}, "words, embedding"),
        ({"rewards": []}, "rewards is empty"),
        ({"optimizer": "lion"}, "an Optax optimiser"),
        ({"metrics": {"loss": len}}, "new names"),
        ({"policy": "categorical", "estimator": "pathwise"}, "policy=categorical does not allow"),
        ({"policy": "categorical", "theta_softmax": True}, "theta_softmax=false"),
        ({"rewards": [FIRST_WORD], "estimator": "pathwise"}, "'first word' does not allow"),
        ({"estimator": "rloo", "actions": 1}, "actions=2"),
        ({"estimator": "ppo", "normalization": "batch"}, "biases PPO"),
    ],
)
def test_what_cannot_work_is_refused_by_name(parts, cause):
    with pytest.raises(InputError, match=cause):
        Spec(n_topics=4, vocab_size=80, **parts)


def test_a_part_of_the_wrong_shape_is_named():
    def step(**parts):
        spec = Spec(n_topics=4, vocab_size=6, embedding_size=3, **parts)
        batch = Batch(np.ones((2, 3)), np.ones((2, 6)))
        jax.eval_shape(
            lambda key: rltm_jax.train_step(rltm_jax.init(key, spec), batch, Hyper(), spec),
            jax.random.key(0),
        )

    with pytest.raises(InputError, match="gives no 'mean'"):
        step(network=Linear())
    with pytest.raises(InputError, match=r"'all' has shape \(2, 4\)"):
        step(rewards=[Reward(name="all", value=lambda _, __, theta: theta)])
    with pytest.raises(InputError, match=r"'beta' has shape \(4, 6\)"):
        step(metrics={"beta": lambda state: state.params["beta"]})
