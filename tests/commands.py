"""Runs `rltm` commands in a process of their own, so that a test can choose its devices.

A command that ends in "STOP" is interrupted after its first checkpoint.
"""

import gc
import json
import sys
from unittest import mock

from rltm_jax.__main__ import YOUNG_OBJECTS
from rltm_jax.cli import main
from rltm_jax.runs.runner import Runner

save_all = Runner._save_all


def save_and_stop(runner):
    save_all(runner)
    raise KeyboardInterrupt


def run(command):
    if command[-1] != "STOP":
        return main(command)
    with mock.patch.object(Runner, "_save_all", save_and_stop):
        return main([*command[:-1], "--set", "checkpoint_seconds=0"])


if __name__ == "__main__":
    gc.set_threshold(YOUNG_OBJECTS)
    print(json.dumps([run(command) for command in json.loads(sys.argv[1])]))
    gc.freeze()
