"""No setting acts, or fails to act, in silence."""

import jax
import numpy as np
import optax
import pytest
from helpers import SMALL

import rltm_jax
from rltm_jax import TopicModel, load_config
from rltm_jax.config import configs_folder, warn_of_unused
from rltm_jax.sweeps.grid import expand


def test_a_change_of_recipe_is_explained_every_time(caplog):
    for _ in range(2):
        caplog.clear()
        load_config(load_config(policy_dropout=0.1, kl_weight=2), seeds=3)
        (message,) = caplog.messages
        for words in ("policy_dropout=0.1", "start=kmeans", "config='kmeans'", "config='paper'"):
            assert words in message
        assert "kl_weight" not in message
    caplog.clear()
    expand(load_config(), {"policy_dropout": [0, 0.1]})
    assert len(caplog.messages) == 1 and "policy=gaussian" in caplog.text


def test_the_shipped_configs_set_nothing_in_vain(caplog):
    for path in configs_folder().glob("*.py"):
        warn_of_unused((x.config for x in expand(load_config(path.stem), {})), is_sweep=True)
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("base", "setting"),
    [
        ({}, {"ppo_updates": 2}),
        ({}, {"decoder": "mixture"}),
        ({}, {"baseline": "document"}),
        ({"policy": "categorical"}, {"activation": "softplus"}),
        ({"policy": "categorical"}, {"rl_policy": False}),
        ({"policy": "gaussian", "estimator": "pathwise"}, {"baseline": "none"}),
    ],
    ids=str,
)
def test_a_static_setting_that_is_called_unused_leaves_the_step_as_it_was(base, setting, caplog):
    def traced(config):
        shapes = {"n_topics": 3, "vocab_size": 5, "embedding_size": 2}
        names = ("network", "policy", "estimator", *setting)
        spec = rltm_jax.Spec(**shapes, **{name: config[name] for name in names})
        batch, key = rltm_jax.Batch(np.ones((4, 2)), np.ones((4, 5))), jax.random.key(0)
        params = jax.eval_shape(lambda: rltm_jax.init(key, spec)).params
        loss = jax.jit(lambda x: rltm_jax.loss(x, batch, key, rltm_jax.Hyper(), spec))
        return loss.lower(params).as_text()

    usual, changed = load_config(**base), load_config(**base, **setting)
    assert warn_of_unused([usual]) == set() and warn_of_unused([changed]) == {*setting}
    assert f"{next(iter(setting))} has no effect" in caplog.text
    assert traced(usual) == traced(changed)


@pytest.mark.parametrize(
    ("name", "settings", "unused"),
    [
        ("paper", {"optimizer": optax.sgd(1.0), "learning_rate": 1}, {"learning_rate"}),
        ("paper", {"neighbour_weight": 2, "ppo_clip": 0.1}, {"neighbour_weight", "ppo_clip"}),
        ("paper", {"estimator": "ppo", "ppo_clip": 0.1}, set()),
        ("paper", {"rewards": ["words", "embedding"]}, {"embedding_reward"}),
        ("paper", {"policy_dropout_final": 0.5}, {"policy_dropout_final"}),
        ("prodlda", {"encoder": "any"}, {"encoder"}),
    ],
)
def test_a_setting_is_unused_only_without_the_part_that_reads_it(name, settings, unused):
    assert warn_of_unused([load_config(name, **settings)]) == unused


def test_one_run_of_a_grid_and_an_unused_traced_value_say_so(toy, caplog, monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    config = load_config(**SMALL)
    corpus = rltm_jax.make_corpus(toy.texts, config, embeddings=toy.embeddings)
    monkeypatch.setattr("rltm_jax.runs.engine.Engine.__init__", stop)
    for run, expected in (
        (lambda: TopicModel(config="ablation").fit(toy.texts, embeddings=toy.embeddings), "grid"),
        (lambda: rltm_jax.train("ablation", corpus), "grid"),
        (lambda: rltm_jax.train(config, corpus, policy_dropout=0.3), "policy_dropout"),
    ):
        caplog.clear()
        with pytest.raises(KeyboardInterrupt):
            run()
        assert caplog.text.count(f"{expected} has no effect") == 1
