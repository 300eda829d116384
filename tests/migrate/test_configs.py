import json

import optax
import pytest
from helpers import STORED

from rltm_jax import load_config
from rltm_jax.config import SETTINGS
from rltm_jax.disk.json_files import plain
from rltm_jax.migrate.configs import resumed_config, upgrade_settings


def stored_by(version):
    path = STORED / f"version-{version}" / "unfinished" / "checkpoints" / "run.json"
    return json.loads(path.read_text())["settings"]


@pytest.mark.parametrize("version", [1, 2, 3])
def test_a_runs_old_command_gives_its_stored_settings(version):
    stored = stored_by(version)
    upgraded = upgrade_settings(stored)
    assert upgraded.keys() == SETTINGS.keys() and upgrade_settings(upgraded) == upgraded
    flags = {"n_topics": 3, "seeds": 2, "epochs": 400}
    if version == 1:
        flags["hidden_sizes"] = [8]
    resumed = plain(dict(load_config(resumed_config("default", stored), **flags)))
    assert {name for name in SETTINGS if resumed[name] != upgraded[name]} == {"checkpoint_seconds"}


def test_the_retired_recipe_keeps_its_parts():
    config = load_config(resumed_config("kmeans", stored_by(1)))
    assert (config.policy, config.start) == ("gaussian", "kmeans")
    assert config.rewards == ("words", "embedding")


def test_a_run_of_today_does_not_stand_in_for_its_config():
    stored = plain(dict(load_config(policy="gaussian", kl_weight=3)))
    assert load_config(resumed_config("default", stored)) == load_config()


def test_settings_beside_a_users_own_parts_are_those_of_today():
    own = {"optimizer": "own:optimizer#0a1b2c", "rewards": ["words", "own:mine#3d4e5f"]}
    upgraded = upgrade_settings(stored_by(3) | own)
    today = plain(dict(load_config(optimizer=optax.sgd(1.0))))
    names = ("learning_rate", "hidden_sizes", "embedding_weight", "length_exponent")
    assert [upgraded[name] for name in names] == [today[name] for name in names]
    assert {name: upgraded[name] for name in own} == own
