"""What the step needs in order to run on a user's own mesh."""

import functools
from collections.abc import Callable
from typing import NamedTuple, ParamSpec, TypeVar

import jax

Tree = TypeVar("Tree")
Arguments = ParamSpec("Arguments")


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


def on_any_mesh(function: Callable[Arguments, Tree]) -> Callable[Arguments, Tree]:
    """On the explicit axes of `jax.make_mesh`, it leaves the layouts within to the compiler.

    Every gather and loop would otherwise have to state its own. The results are replicated, except
    along the axis of an enclosing `vmap`.
    """

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Tree:
        leaves, structure = jax.tree.flatten((args, kwargs))
        arrays = {i: x for i, x in enumerate(leaves) if isinstance(x, jax.Array)}
        meshes = [jax.sharding.get_abstract_mesh()]
        meshes += [jax.typeof(x).sharding.mesh for x in arrays.values()]
        mesh = next((mesh for mesh in meshes if not mesh.empty), None)
        if mesh is None or not mesh.explicit_axes:
            return function(*args, **kwargs)

        def of_arrays(arrays: dict[int, jax.Array]) -> Tree:
            given = [arrays.get(i, x) for i, x in enumerate(leaves)]
            args, kwargs = jax.tree.unflatten(structure, given)
            return function(*args, **kwargs)

        with jax.sharding.use_abstract_mesh(mesh):
            automatic = jax.sharding.auto_axes(of_arrays, axes=mesh.explicit_axes)
            return automatic(arrays, out_sharding=jax.P())

    return wrapped
