"""For test_compiled_for_gpu.py: uses the product as on a GPU, and compiles all that it jits.

It prints each program's waits for the host, and what a TPU would be given, as JSON.
"""

import functools
import importlib
import json
import pkgutil
import sys
import tempfile
from pathlib import Path

import flax.linen  # noqa: F401
import jax
import numpy as np
import optax  # noqa: F401
from helpers import planted
from tiny_encoder import write_tiny_encoder

PLAIN_JIT = jax.jit
CALLS = {}  # for each of our jitted functions: it, and its first arguments or None
INNER = set()


class Recorded:
    """Stands for `jax.jit`."""

    def __init__(self, function, **options):
        functools.update_wrapper(self, function)
        self.jitted = PLAIN_JIT(function, **options)
        self.name = f"{function.__module__}.{function.__name__}"
        CALLS.setdefault(self.name, None)

    def record(self, args, kwargs):
        is_inner = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves((args, kwargs)))
        if is_inner:  # it is compiled as a part of its caller
            INNER.add(self.name)
        elif not CALLS[self.name]:
            CALLS[self.name] = self.jitted, args, kwargs

    def __call__(self, *args, **kwargs):
        self.record(args, kwargs)
        return self.jitted(*args, **kwargs)

    def lower(self, *args, **kwargs):
        self.record(args, kwargs)
        return self.jitted.lower(*args, **kwargs)


def recording_ours(function=None, **options):
    if function is None:
        return functools.partial(recording_ours, **options)
    is_ours = getattr(function, "__module__", "").startswith("rltm_jax")
    return (Recorded if is_ours else PLAIN_JIT)(function, **options)


def use_the_product(folder):
    import rltm_jax

    for module in pkgutil.walk_packages(rltm_jax.__path__, "rltm_jax."):
        importlib.import_module(module.name)
    toy = planted(6, 600)
    write_tiny_encoder(folder)
    settings = {"precision": "bfloat16", "memory_gb": 80}
    model = rltm_jax.TopicModel(5, seeds=2, encoder=str(folder), settings=settings, parents=2)
    model.fit(toy.texts).details(toy.texts)
    model.ask(toy.texts, n=10)
    codes = [f"code {label}" if row < 60 else "" for row, label in enumerate(toy.labels)]
    model.teach(toy.texts, codes).details(toy.texts)
    model.edit(toy.texts, split={0: 2}).update(planted(8, 300, seed=1).texts)
    # Wide vectors are projected before the search for neighbours, and test rows are scored.
    split = np.where(np.arange(600) % 5, "train", "test")
    config = rltm_jax.load_config(n_topics=5, seeds=1, epochs=2, npmi_every=2, **settings)
    vectors = np.tile(toy.embeddings, 6)
    rltm_jax.train(config, rltm_jax.make_corpus(toy.texts, config, embeddings=vectors, split=split))


def main():
    jax.jit = recording_ours
    sys.path.append(str(Path(__file__).parents[1] / "benchmarks"))
    accelerator = importlib.import_module("accelerator")
    mesh = accelerator.absent_h100()
    jax.default_backend = lambda: "gpu"
    with tempfile.TemporaryDirectory() as folder:
        use_the_product(Path(folder))
    counting = PLAIN_JIT(lambda n: jax.lax.fori_loop(0, n, lambda _, x: jax.numpy.cos(x), 1.0))
    CALLS["a loop of unknown length"] = counting, (np.int32(3),), {}
    found = dict.fromkeys(sorted(CALLS.keys() - INNER))
    options = {"xla_disable_hlo_passes": "triton-softmax-rewriter"}  # only to spare time
    for name, call in CALLS.items():
        if call:
            jitted, args, kwargs = call
            text = accelerator.compile_for(mesh, jitted, args, kwargs, options)
            for_tpu = jitted.trace(*args, **kwargs).lower(lowering_platforms=("tpu",))
            waits = accelerator.count_work(text)["waits_in_loops"]
            found[name] = {"waits": waits, "lowered": for_tpu.as_text()}
    print(json.dumps(found))


if __name__ == "__main__":
    main()
