"""Prints the public interface as JSON. Its output at each release is kept in stored/."""

import inspect
import json
import re

import rltm_jax
from rltm_jax.cli.arguments import make_parser


def interface():
    objects = {}
    for prefix, module in (
        ("", rltm_jax),
        ("metrics.", rltm_jax.metrics),
        ("plots.", rltm_jax.plots),
    ):
        objects |= {prefix + name: getattr(module, name) for name in module.__all__}
    methods = (name for name in vars(rltm_jax.TopicModel) if not name.startswith(("_", "set_")))
    objects |= {f"TopicModel.{name}": getattr(rltm_jax.TopicModel, name) for name in methods}
    del objects["InputError"]
    objects["Hyper"] = next(x for x in rltm_jax.Hyper.__mro__ if "_fields" in vars(x))

    def spelled(x):
        default = re.sub(r"<function .*>", "a function", repr(x.default))
        return [x.name, x.kind.name, None if x.default is x.empty else default]

    (commands,) = make_parser()._subparsers._group_actions
    return {
        "signatures": {
            n: list(map(spelled, inspect.signature(x).parameters.values()))
            for n, x in objects.items()
        },
        "flags": {n: sorted(x._option_string_actions) for n, x in commands.choices.items()},
        "paper": json.loads(json.dumps(rltm_jax.load_config("paper").to_dict())),
        "default": json.loads(json.dumps(rltm_jax.load_config().to_dict())),
    }


if __name__ == "__main__":
    print(json.dumps(interface()))
