"""The variance of each estimator's gradient on one batch, at the start and after 100 epochs."""

import dataclasses

import jax
import jax.numpy as jnp
from common import newsgroups, parser, print_table
from jax.flatten_util import ravel_pytree

import rltm_jax
from rltm_jax.core.gradient import loss_and_gradient
from rltm_jax.runs.batches import take_batch
from rltm_jax.runs.inputs import Inputs
from rltm_jax.runs.plan import make_plan

DRAWS = 100
ESTIMATORS = {
    "pathwise": {"estimator": "pathwise"},
    **{f"REINFORCE, baseline={name}": {"baseline": name} for name in ("topic", "document", "none")},
    "RLOO, 4 actions": {"estimator": "rloo"},
}


def main() -> None:
    corpus = newsgroups(parser(__doc__).parse_args().data_dir)
    config = rltm_jax.load_config("paper", epochs=100)
    spec = make_plan(config, corpus).program.spec
    trained = jax.tree.map(lambda x: x[0], rltm_jax.train(config, corpus, 1).state.params)
    documents = Inputs(config, corpus).resident(make_plan(config, corpus).program)
    batch = take_batch(
        documents, 11 * jnp.arange(1024), jnp.ones(1024, bool), make_plan(config, corpus).program
    )
    hyper = rltm_jax.Hyper(inference_dropout=0.0)  # leaves the action as the only noise

    def variances(switches: dict[str, str]) -> list[float]:
        @jax.jit
        def total(params: dict, batch: rltm_jax.Batch) -> jax.Array:
            def draw(key: jax.Array) -> jax.Array:
                changed = dataclasses.replace(spec, **switches)
                return ravel_pytree(
                    loss_and_gradient(params, batch, key, hyper, changed)[1]["policy"]
                )[0]

            return jax.lax.map(draw, jax.random.split(jax.random.key(0), DRAWS)).var(0).sum()

        start = rltm_jax.init(jax.random.key(0), spec).params
        return [float(total(params, batch)) for params in (start, trained)]

    found = {name: variances(switches) for name, switches in ESTIMATORS.items()}
    base = found["pathwise"]
    print_table(
        ["the policy's gradient", "at the start", "× pathwise", "at epoch 100", "× pathwise"],
        [(name, a, a / base[0], b, b / base[1]) for name, (a, b) in found.items()],
    )


if __name__ == "__main__":
    main()
