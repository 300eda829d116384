"""Whether this machine's devices give a CPU's results, and how fast they step."""

import dataclasses
import io
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from rltm_jax.config import load_config
from rltm_jax.experiments.synthetic import synthetic
from rltm_jax.runtime.devices import native_precision
from rltm_jax.runtime.engine import Engine
from rltm_jax.runtime.inputs import Inputs, stack
from rltm_jax.runtime.memory import on_cpu
from rltm_jax.runtime.plan import make_plan
from rltm_jax.runtime.seeds import seed_keys

SHAPE = 2048, 100, 2000, 20  # documents, their mean length, words and topics
STEPS = 6
COMPARED = ("loss", "kl", "npmi")
# Of the loss and the KL as shares of their size, and of NPMI, which jumps when a top word changes.
TOLERANCES = {"float32": (1e-3, 1e-3, 0.02), "bfloat16": (2e-2, 2e-2, 0.05)}
PAPER_SEEDS = 30


class Trial(NamedTuple):
    history: np.ndarray  # [seeds, steps, COMPARED]
    n_seeds: int
    step_seconds: float  # for all of them


class Finding(NamedTuple):
    what: str
    difference: float
    tolerance: float

    @property
    def is_right(self) -> bool:
        return bool(self.difference <= self.tolerance)  # false for NaN


def trial(precision: str, is_reference: bool = False) -> Trial:
    """The paper's step. The reference reads sparse counts and a table of pairs; this does not."""
    n_seeds = 1 if is_reference else jax.device_count() if on_cpu() else PAPER_SEEDS
    config = load_config("paper", precision=precision, devices=1 if is_reference else None)
    plan = make_plan(config, synthetic(*SHAPE))
    how: dict[str, Any] = {"dense": not is_reference, "postings": not is_reference}
    program = dataclasses.replace(plan.program, segment_steps=STEPS, npmi_every=0, **how)
    width = -(-n_seeds // program.n_devices) * program.n_devices
    engine = Engine(plan._replace(program=program), Inputs(plan.config, plan.corpus), width)
    keys = np.asarray(seed_keys(0, 1)).repeat(width, 0)  # every device must give the same
    runs = engine.start(keys, np.full(width, STEPS, np.int32))
    hypers = engine.place(stack([plan.hyper] * width))
    histories, started = engine.advance(runs, hypers).histories, time.perf_counter()
    engine.advance(runs, hypers)
    columns = [program.columns.index(name) for name in COMPARED]
    return Trial(np.stack(histories)[..., columns], width, (time.perf_counter() - started) / STEPS)


def compare(found: np.ndarray, expected: np.ndarray, precision: str) -> Iterator[Finding]:
    for place, name in enumerate(COMPARED):
        scale = 1 if name == "npmi" else np.abs(expected[..., place])
        difference = np.max(np.abs(found[..., place] - expected[..., place]) / scale)
        yield Finding(name, float(difference), TOLERANCES[precision][place])


def check_devices() -> tuple[str, Trial, list[Finding]]:
    """The reference runs meanwhile in a process of its own, which JAX_PLATFORMS cannot hinder."""
    precision = native_precision(jax.local_devices()[0])
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-m", __name__]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as child:
        found, written = trial(precision), child.communicate()[0]
    if child.returncode:
        return precision, found, [Finding("the CPU's own run", np.nan, 0)]
    return precision, found, list(compare(found.history, np.load(io.BytesIO(written)), precision))


if __name__ == "__main__":
    np.save(buffer := io.BytesIO(), trial("float32", is_reference=True).history)
    sys.stdout.buffer.write(buffer.getvalue())
