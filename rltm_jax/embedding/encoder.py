"""The sentence encoder: BERT and its kin, their pooling, and the layers after it."""

import functools
import os
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import Array

from rltm_jax.embedding.identity import encoder_version, loading
from rltm_jax.embedding.precision import PRECISIONS
from rltm_jax.embedding.pretrained import Pretrained
from rltm_jax.errors import InputError

PADDING = -1  # in place of a token, and of its text's number
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {"Tanh": jnp.tanh, "Identity": lambda x: x}
BUCKETS, FARTHEST = 32, 128  # MPNet's relative positions
USUAL_LENGTH = 512  # tokens; longer rows attend a head at a time, which bounds their memory


class Encoder(nn.Module):
    """A BERT, RoBERTa, XLM-R, MPNet or DistilBERT sentence encoder, as a Flax module.

    It gives the vectors that sentence-transformers gives. `Encoder.load` reads one from the hub or
    from a folder. `apply` is pure, so it serves under `jit` and `grad`, and it has no dropout.

    Args:
        vocab_size: The number of tokens that it knows.
        width: The size of a token's vector.
        n_layers: The number of transformer layers.
        n_heads: The attention heads of a layer.
        hidden_size: The size of a layer's feed-forward part.
        n_positions: The rows of the table of positions.
        epsilon: LayerNorm's.
        padding_id: If given, positions start after it, as in RoBERTa, XLM-R and MPNet.
        relative_bias: Whether attention has MPNet's bias by distance.
        pooling: sentence-transformers' pooling modes, whose vectors are joined.
        skipped: How many leading tokens, those of a prompt, pooling leaves out.
        head: What follows pooling: "Normalize", or a dense layer as (size, "Tanh" or "Identity").
        precision: That of the products' operands. Sums, and all else, are float32 on any device.
        parent: Flax's own.
        name: Flax's own.

    Examples:
        >>> encoder, params, tokenize = Encoder.load("all-MiniLM-L6-v2")
        >>> tokens = tokenize(["The parcel is late.", "My delivery has not come.", "Nice soup!"])
        >>> vectors = jax.jit(encoder.apply)({"params": params}, tokens)
        >>> vectors.shape, bool(vectors[0] @ vectors[1] > vectors[0] @ vectors[2])
        ((3, 384), True)
    """

    vocab_size: int = 30_522
    width: int = 384
    n_layers: int = 6
    n_heads: int = 12
    hidden_size: int = 1536
    n_positions: int = 512
    epsilon: float = 1e-12
    padding_id: int | None = None
    relative_bias: bool = False
    pooling: tuple[str, ...] = ("mean",)
    skipped: int = 0
    head: tuple[str | tuple[int, str], ...] = ("Normalize",)
    precision: str = "float32"

    @classmethod
    def load(
        cls,
        name: str | os.PathLike,
        *,
        revision: str | None = None,
        prompt: str = "",
        precision: str = "float32",
    ) -> tuple[Self, dict[str, Any], Callable[..., np.ndarray]]:
        """Reads a sentence-transformers or transformers model, and downloads it if need be.

        Args:
            name: A name on the hub, or a folder.
            revision: The hub's revision. By default it is the one on disk, or else the latest.
            prompt: Goes before each text, in place of the model's default prompt.
            precision: "float32", "bfloat16" or "float16". The parameters are always float32.

        Returns:
            The module, its parameters, and `tokenize(texts, length=None)`, which gives
            [texts, length] token ids with -1 for padding.
        """
        if precision not in PRECISIONS:
            raise InputError(f"precision={precision!r} is not one of {', '.join(PRECISIONS)}.")
        name = os.fspath(name)
        with loading(name):
            files = Pretrained(name, encoder_version(name, revision))
        prompt = prompt or files.default_prompt
        tokenize = functools.partial(files.tokenizer.padded, prompt=prompt)
        return cls(**files.fields(prompt), precision=precision), files.read_params(), tokenize

    def __call__(self, tokens: Array) -> Array:
        """[texts, length] token ids, with -1 for padding at the end, to [texts, size] vectors."""
        return self.packed(tokens, jnp.where(tokens == PADDING, PADDING, 0), 1)[:, 0]

    @nn.compact
    def packed(self, tokens: Array, texts: Array, n_texts: int) -> Array:
        """[rows, n_texts, size]. `texts` numbers each token's text within its row, from 0."""
        table = functools.partial(self.param, init_fn=nn.initializers.normal(0.02))
        together = texts[:, :, None] == texts[:, None, :]
        so_far = together & jnp.tri(tokens.shape[1], dtype=bool)
        positions = places = so_far.sum(-1) - 1
        if self.padding_id is not None:  # a text may spell that token out, and it then has no place
            counts = tokens != self.padding_id
            positions = self.padding_id + counts * (so_far & counts[:, None]).sum(-1)
        x = table("words", shape=(self.vocab_size, self.width))
        by_position = table("positions", shape=(self.n_positions, self.width))
        x = jnp.take(x, tokens, 0, mode="clip") + jnp.take(by_position, positions, 0, mode="clip")
        x = _layer_norm(self.epsilon, "norm")(x)
        bias = jnp.where(together, 0.0, -1e30)[:, None].astype(x.dtype)
        if self.relative_bias:
            by_bucket = table("distances", shape=(BUCKETS, self.n_heads))
            bias += jnp.asarray(by_bucket).T[:, _buckets(tokens.shape[1])]
        layers = nn.scan(
            _Layer,
            variable_axes={"params": 0},
            split_rngs={"params": True},
            in_axes=nn.broadcast,
            length=self.n_layers,
            check_constancy_invariants=False,  # which would trace the layer twice
        )(self.n_heads, self.hidden_size, self.epsilon, self.precision, name="layers")
        x = layers(x.reshape(-1, self.width), bias)[0].reshape(x.shape)
        members = texts[:, None] == jnp.arange(n_texts)[:, None]
        members &= places[:, None] >= self.skipped
        x = jnp.concatenate([_pool(mode, x, members, places) for mode in self.pooling], -1)
        for number, step in enumerate(self.head):
            if isinstance(step, str):
                x *= jax.lax.rsqrt(jnp.maximum((x * x).sum(-1, keepdims=True), 1e-24))
            else:
                x = ACTIVATIONS[step[1]](_dense(step[0], "float32", f"head_{number}")(x))
        return x


class _Layer(nn.Module):
    n_heads: int
    hidden_size: int
    epsilon: float
    precision: str

    @nn.compact
    def __call__(self, x: Array, bias: Array) -> tuple[Array, None]:
        """x is [rows × length, width], and bias [rows, 1 or heads, length, length]."""
        n_rows, _, length, _ = bias.shape
        width = x.shape[-1]
        joined = _dense(3 * width, self.precision, "query_key_value")(x)
        by_head = joined.reshape(n_rows, length, 3, self.n_heads, -1).transpose(2, 0, 3, 1, 4)
        attend = functools.partial(_attend, self.precision)
        if length <= USUAL_LENGTH or bias.shape[1] > 1:
            mixed = attend(bias, *by_head).swapaxes(1, 2)
        else:
            mixed = jax.lax.map(lambda one: attend(bias[:, 0], *one), jnp.moveaxis(by_head, 2, 0))
            mixed = jnp.moveaxis(mixed, 0, 2)
        x += _dense(width, self.precision, "attention_out")(mixed.reshape(x.shape))
        x = _layer_norm(self.epsilon, "attention_norm")(x)
        hidden = _dense(self.hidden_size, self.precision, "hidden")(x)
        hidden *= 0.5 + 0.5 * jax.lax.erf(hidden * 0.5**0.5)  # `nn.gelu` takes the slower erfc
        x += _dense(width, self.precision, "out")(hidden)
        return _layer_norm(self.epsilon, "out_norm")(x), None


def _product(kind: str, left: Array, right: Array, *axes: Any, **_: Any) -> Array:
    """Left to itself, XLA multiplies float32 in bfloat16 on a TPU and in TF32 on a GPU."""
    exact = "highest" if kind == "float32" else None
    multiply: Callable = jax.lax.dot_general if axes else jnp.matmul
    left, right = left.astype(kind), right.astype(kind)
    return multiply(left, right, *axes, precision=exact, preferred_element_type=jnp.float32)


def _dense(size: int, precision: str, name: str) -> nn.Dense:
    return nn.Dense(size, dot_general=functools.partial(_product, precision), name=name)


def _layer_norm(epsilon: float, name: str) -> nn.LayerNorm:
    return nn.LayerNorm(epsilon, use_fast_variance=False, name=name)


def _attend(precision: str, bias: Array, query: Array, key: Array, value: Array) -> Array:
    scores = _product(precision, query * query.shape[-1] ** -0.5, key.mT) + bias
    weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
    return _product(precision, weights, value) / _total(weights)


@jax.custom_jvp
def _total(weights: Array) -> Array:
    """A sum of numbers up to 1, in fixed point, so that a text's place in its row changes no bit.

    In half precision, the next rounding would make much of a last bit.
    """
    if weights.shape[-1] > USUAL_LENGTH:
        return weights.sum(-1, keepdims=True)
    unit = USUAL_LENGTH / 2**30
    return (weights / unit + 0.5).astype(jnp.int32).sum(-1, keepdims=True) * unit


_total.defjvps(lambda tangent, *_: tangent.sum(-1, keepdims=True))


def _buckets(length: int) -> np.ndarray:
    """[query, key]: half the buckets for each side, of which half count single steps."""
    ahead = np.arange(length) - np.arange(length)[:, None]
    exact = BUCKETS // 4
    far = exact * (1 + np.log2(np.maximum(abs(ahead), 1) / exact) / np.log2(FARTHEST / exact))
    bucket = np.where(abs(ahead) < exact, abs(ahead), np.minimum(far.astype(int), 2 * exact - 1))
    return (bucket + 2 * exact * (ahead > 0)).astype(np.int32)


def _pool(mode: str, x: Array, members: Array, places: Array) -> Array:
    """[rows, texts, width], of x [rows, length, width] and members [rows, texts, length]."""
    if mode == "max":
        return jnp.where(members[..., None], x[:, None], -1e9).max(2)
    if mode in ("cls", "lasttoken"):
        ranks = members * (places[:, None] + 1) if mode == "lasttoken" else members
        return jnp.take_along_axis(x, ranks.argmax(-1)[..., None], 1)
    weights = members * (places[:, None] + 1) if mode == "weightedmean" else members
    total = jnp.maximum(weights.sum(-1, keepdims=True), 1)
    divisor = jnp.sqrt(total) if mode == "mean_sqrt_len_tokens" else total
    # Sums on each of these two grids are exact, so a text's place in its row changes no bit.
    coarse = jax.lax.stop_gradient(jnp.round(x * 2**6) / 2**6)
    fine = x - coarse
    fine += jax.lax.stop_gradient(jnp.round(fine * 2**22) / 2**22 - fine)
    return (_product("float32", weights, coarse) + _product("float32", weights, fine)) / divisor
