"""An earlier release's checkpoints of a user's own parts, whose labels were made otherwise."""

from rltm_jax.migrate.checkpoints import upgrade_own_parts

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
