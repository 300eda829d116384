"""One step as an accelerator would get it, and what it costs by the compiler's own count."""

import dataclasses
import math
import re

import jax
import numpy as np

from rltm_jax.runs import compiled
from rltm_jax.runs.inputs import Inputs, stack
from rltm_jax.runs.plan import Plan

UPDATES = re.compile(r'"stablehlo\.scatter".*?\}\) : \(.*?tensor<((?:\d+x)*)\w+>\) ->', re.DOTALL)


def scatter_updates(program_text: str) -> int:
    """The numbers that its scatters write. A TPU writes them one by one."""
    shapes = UPDATES.findall(program_text)
    return sum(math.prod(map(int, shape.split("x")[:-1])) for shape in shapes)


def step_costs(plan: Plan, n_seeds: int) -> dict[str, int]:
    """`bytes` is what the step reads and writes, once it is compiled for the present device."""
    program = dataclasses.replace(plan.program, segment_steps=1)
    inputs = Inputs(plan.config, plan.corpus)
    keys, totals = np.zeros((n_seeds, 2), np.uint32), np.ones(n_seeds, np.int32)
    given = inputs.for_start(keys, program)
    runs = jax.eval_shape(lambda: compiled.start_chunk(keys, totals, given, program))
    data = inputs.for_segment(keys, 0 * totals, program), inputs.tables(program)
    lowered = compiled.advance_chunk.lower(runs, stack([plan.hyper] * n_seeds), *data, program)
    return {
        "scatter_updates": scatter_updates(lowered.as_text()),
        "bytes": int(lowered.compile().cost_analysis()["bytes accessed"]),  # type: ignore[index]
    }
