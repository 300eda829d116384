"""The core in a process of its own, with two devices."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture(scope="module")
def report():
    script = Path(__file__).with_name("on_two_devices.py")
    env = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    child = subprocess.run([sys.executable, script], env=env, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout)


def test_it_imports_nothing_that_jax_flax_and_optax_do_not(report):
    assert report["ours"] == ["core"]
    assert report["others"] == []


@pytest.mark.parametrize("way", ["seeds by shard_map", "batch by shard_map", "explicit axes"])
def test_on_a_users_mesh_it_gives_the_losses_of_one_device(way, report):
    assert report[way] == pytest.approx(report["one device"], rel=1e-4)
    assert len(set(report[way])) == 3
