"""An earlier release's checkpoints of a user's own parts, whose labels were made otherwise."""

import functools

from rltm_jax.migrate.checkpoints import former_label, upgrade_own_parts

WANTED = {"rewards": ["words", "own:even#2222"], "policy": "own:flat#2222"}


def test_an_old_label_stands_for_the_part_of_its_name():
    stored = {
        "rewards": ["words", "own:even#1"],
        "policy": "own:other#1",
        "embedding_reward": False,
    }
    assert upgrade_own_parts(stored, WANTED) == stored | {"rewards": WANTED["rewards"]}


def test_todays_label_stands_only_for_its_digest():
    stored = {"rewards": ["words", "own:even#1111"]}
    assert upgrade_own_parts(stored, WANTED) == stored


def test_a_schedule_has_the_label_that_format_3_gave_it():
    assert former_label(functools.partial(max, 0.5, [1, 2])) == "own:partial#0e0ff2"
