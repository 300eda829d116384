"""No setting acts, or fails to act, in silence."""

import jax
import numpy as np
import optax
import pytest
from jax.interpreters.partial_eval import dce_jaxpr

import rltm_jax
from rltm_jax import Batch, Estimator, Hyper, InputError, Reward, Spec, TopicModel, load_config
from rltm_jax.config import (
    DECLARED_VALUES,
    configs_folder,
    load_points,
    make_hyper,
    make_spec,
    parse_axis,
    parse_setting,
    unread_settings,
)
from rltm_jax.core.settings import declared
from rltm_jax.errors import at_command_line
from rltm_jax.sweeps.grid import expand


@pytest.mark.parametrize(
    ("name", "settings", "remedy"),
    [
        ("default", {"hidden_sizes": [8]}, "config='paper'"),
        ("default", {"policy_dropout": 0.1}, "config='paper'"),
        ("default", {"decoder": "mixture"}, "config='paper'"),
        ("default", {"learn_mean": False}, "config='paper'"),
        ("default", {"embedding_weight": 3}, r"rewards=\['words', 'embedding'\]"),
        ("default", {"estimator": "pathwise"}, "`paper`"),
        ("default", {"theta_softmax": True}, "`paper`"),
        ("default", {"inputs": "bow"}, "`paper`"),
        ("paper", {"neighbour_weight": 2}, "config='default'"),
        ("paper", {"topic_cooling": 0.5}, "config='coherent'"),
        ("paper", {"ppo_clip": 0.1}, "config='paper' with estimator='ppo'"),
        ("paper", {"estimator": "pathwise", "baseline": "none"}, "baseline has no effect"),
        ("paper", {"optimizer": optax.sgd(1.0), "learning_rate": 1}, "learning_rate has no"),
        ("prodlda", {"encoder": "any"}, "encoder has no effect"),
    ],
)
def test_a_setting_that_no_part_reads_names_a_config_where_it_works(name, settings, remedy):
    with pytest.raises(InputError, match=remedy):
        load_config(name, **settings)


def test_it_is_refused_however_it_is_given(toy):
    changed = load_config()
    changed.hidden_sizes = (8,)
    corpus = rltm_jax.make_corpus(toy.texts, embeddings=toy.embeddings)
    for attempt in (
        lambda: load_config(changed),
        lambda: load_config({"hidden_sizes": [8]}),
        lambda: rltm_jax.train("default", corpus, policy_dropout=0.3),
    ):
        with pytest.raises(InputError, match="has no effect"):
            attempt()
    with pytest.raises(InputError, match="grid"):
        TopicModel(config="ablation").fit(toy.texts, embeddings=toy.embeddings)
    with at_command_line(), pytest.raises(InputError, match="--config paper with --set estimator"):
        load_config(ppo_updates=2)


def test_a_replaced_part_takes_its_settings_with_it():
    assert load_config(estimator="exact").actions is None
    assert load_config("coherent", rewards=["words"]).topic_cooling == 1
    assert load_config({"ppo_clip": 0.1}, estimator="ppo").ppo_clip == 0.1


def test_an_own_part_says_what_it_reads():
    estimator = Estimator(name="mine", surrogate=print, reads=("ppo_clip",))
    reward = Reward(name="mine", value=print, weight="neighbour_weight")
    settings = {"ppo_clip": 0.1, "neighbour_weight": 2}
    config = load_config("paper", estimator=estimator, rewards=[reward], **settings)
    assert {name: config[name] for name in settings} == settings


def test_in_a_sweep_one_point_that_reads_a_setting_is_enough():
    paper = load_config("paper")
    changes = [{"estimator": name, "ppo_clip": 0.1} for name in ("rloo", "ppo")]
    assert [point.ppo_clip for point in load_points(paper, changes)] == [0.2, 0.1]
    with pytest.raises(InputError, match="ppo_clip has no effect"):
        load_points(paper, changes[:1])
    (clashing,) = load_points(paper, [{"policy": "categorical", "estimator": "pathwise"}])
    with pytest.raises(InputError, match="does not allow"):
        load_config(clashing)


@pytest.mark.parametrize("path", sorted(configs_folder().glob("*.py")), ids=lambda x: x.stem)
def test_every_point_of_a_shipped_config_can_run(path):
    for point in expand(load_config(path.stem), {}):
        assert load_config(point.config) == point.config


# Another value for each static setting that some recipe does not read.
OTHER_VALUES = {
    "hidden_sizes": (3,),
    "rl_policy": False,
    "learn_mean": False,
    "skip_path": True,
    "activation": "softplus",
    "decoder": "mixture",
    "baseline": "none",
    "actions": 2,
    "ppo_updates": 2,
}


@pytest.mark.parametrize(
    "config",
    [
        load_config(),
        load_config(estimator="exact", optimizer=optax.sgd(1.0)),
        load_config("coherent", estimator="pathwise", policy="dirichlet"),
        load_config("paper", estimator="ppo", rewards=["words", "embedding"]),
    ],
    ids=["default", "exact", "coherent", "ppo"],
)
def test_the_parts_read_just_what_they_declare(config):
    counts = np.ones((4, 12))
    batch = Batch(np.ones((4, 2)), counts, neighbourhood=np.ones((4, 2)))
    table = rltm_jax.count_cooccurrence(counts)
    hyper = make_hyper(config, 10)._replace(embedding_weight=1.0)
    unread = unread_settings(config)

    def traced(**changes):
        spec = make_spec(config, n_topics=3, vocab_size=12, embedding_size=2, **changes)

        def step(hyper):
            state = rltm_jax.init(jax.random.key(0), spec)
            return rltm_jax.train_step(state, batch, hyper, spec, table)

        jaxpr = jax.make_jaxpr(step)(hyper).jaxpr
        return dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))

    jaxpr, is_used = traced()
    idle = {name for name, used in zip(Hyper._fields, is_used, strict=True) if not used}
    assert idle - {"patience", "job"} == unread & declared(Hyper).keys()
    changed, _ = traced(**{name: x for name, x in OTHER_VALUES.items() if name in unread})
    assert [x.primitive for x in changed.eqns] == [x.primitive for x in jaxpr.eqns]


def test_the_cores_defaults_are_the_papers_config():
    paper = load_config("paper")
    assert dict(paper) == DECLARED_VALUES | {"precision": None}
    assert make_spec(paper, vocab_size=9) == Spec(n_topics=20, vocab_size=9)


def test_settings_are_parsed_as_they_are_typed():
    assert parse_setting("rewards=words,coherence") == ("rewards", ("words", "coherence"))
    assert parse_setting("hidden_sizes=8") == ("hidden_sizes", (8,))
    assert parse_setting("epochs = auto") == ("epochs", None)
    assert parse_axis("hidden_sizes=[8,8],[4]") == ("hidden_sizes", [(8, 8), (4,)])
    with pytest.raises(InputError, match="Did you mean 'kl_weight'"):
        parse_setting("kl_wieght=1")
