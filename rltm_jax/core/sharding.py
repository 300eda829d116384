"""What the step needs in order to run under a `shard_map`."""

from typing import NamedTuple, TypeVar

import jax

Tree = TypeVar("Tree")


class Shard(NamedTuple):
    """Says that a batch is this device's equal part of a larger one."""

    axis: str
    batch_size: int


def _varying_axes(x: object) -> frozenset[str]:
    if isinstance(x, jax.core.Tracer):
        return jax.typeof(x).manual_axis_type.varying
    return frozenset()


def varying_as(tree: Tree, *others: object, besides: str | None = None) -> Tree:
    """The tree, typed as varying over each mesh axis that any of the others varies over.

    `shard_map` wants a loop's start, and a custom gradient's operands, typed as their results are.
    Outside it, this does nothing.
    """
    axes = {axis for x in jax.tree.leaves(others) for axis in _varying_axes(x)} - {besides}

    def cast(x: jax.Array) -> jax.Array:
        missing = tuple(sorted(axes - _varying_axes(x)))
        return jax.lax.pcast(x, missing, to="varying") if missing else x

    return jax.tree.map(cast, tree) if axes else tree
