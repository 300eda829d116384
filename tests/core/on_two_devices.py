"""For test_alone.py: what the core imports, and its losses on a mesh, as JSON."""

import importlib
import json
import pkgutil
import sys

import flax.linen  # noqa: F401
import jax
import numpy as np
import optax  # noqa: F401
from jax import P


def imports():
    before = {name.split(".")[0] for name in sys.modules}
    package = importlib.import_module("rltm_jax.core")
    for module in pkgutil.walk_packages(package.__path__, "rltm_jax.core."):
        importlib.import_module(module.name)
    after = {name.split(".")[0] for name in sys.modules}
    return {
        "ours": sorted({x.split(".")[1] for x in sys.modules if x.startswith("rltm_jax.")}),
        "others": sorted(after - before - sys.stdlib_module_names - {"rltm_jax"}),
    }


def losses():
    from rltm_jax import core

    rng = np.random.default_rng(0)
    batch = core.Batch(rng.normal(size=(16, 6)).astype("f"), rng.poisson(0.5, (16, 30)))
    spec = core.Spec(
        n_topics=3, vocab_size=30, embedding_size=6, hidden_sizes=(), micro_batch_size=4
    )
    hyper = core.Hyper(learning_rate=0.1)
    keys = jax.random.split(jax.random.key(0), 2)

    def run(key, batch, axis_name=None):
        def step(state, _):
            state, metrics = core.train_step(state, batch, hyper, spec, axis_name=axis_name)
            return state, metrics["loss"]

        return jax.lax.scan(step, core.init(key, spec), length=3)[1]

    def gradient(params, batch):
        return jax.lax.pmean(jax.grad(core.loss)(params, batch, keys[0], hyper, spec), "x")

    found = {"one device": jax.jit(run)(keys[1], batch)}
    mesh = jax.make_mesh((2,), ("x",))
    split_keys, split_batch = jax.device_put((keys, batch), jax.NamedSharding(mesh, P("x")))
    by_seed = jax.vmap(lambda key: run(key, batch))
    by_shard = jax.shard_map(by_seed, mesh=mesh, in_specs=P("x"), out_specs=P("x"))
    found["seeds by shard_map"] = np.asarray(jax.jit(by_shard)(split_keys))[1]
    found["explicit axes"] = np.asarray(jax.jit(by_seed)(split_keys))[1]
    on_mesh = jax.shard_map(mesh=mesh, in_specs=(P(), P("x")), out_specs=P())
    by_batch = on_mesh(lambda key, batch: run(key, batch, "x"))
    found["batch by shard_map"] = jax.jit(by_batch)(keys[1], split_batch)
    # These must have types that the mesh allows.
    jax.eval_shape(lambda x: on_mesh(gradient)(core.init(keys[0], spec).params, x), split_batch)
    jax.eval_shape(run, keys[0], split_batch)
    return {name: value.tolist() for name, value in found.items()}


if __name__ == "__main__":
    print(json.dumps(imports() | losses()))
