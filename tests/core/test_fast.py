"""Each fast form against the plain one."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import normalise
from scipy import sparse, special

from rltm_jax import Batch, count_cooccurrence
from rltm_jax.core import decoder, policy
from rltm_jax.core.fast import folded, pairs
from rltm_jax.core.fast.counts import dense_counts, project, project_transposed, take_rows
from rltm_jax.core.fast.products import product
from rltm_jax.core.parts.noise import make_dropout
from rltm_jax.runs.packing import large_words, pack_narrow, pack_sparse

RNG = np.random.default_rng(0)
COUNTS = RNG.poisson(RNG.uniform(0, 1.5, (128, 1)), (128, 90)).astype("f")
COUNTS[[3, 9, 9], [5, 5, 70]] = 128, 300, 1000


def packed(form, counts):
    blocks = [sparse.csr_array(counts)]
    if form == "narrow":
        return jax.device_put(pack_narrow(blocks, large_words(blocks)))
    return jax.device_put(pack_sparse(blocks) if form == "sparse" else counts)


def assert_near(found, expected, tolerance):
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(theirs)


def with_gradient(function, *arguments):
    """Its value, and the gradient of an uneven sum of it."""

    def both(*arguments):
        value, backward = jax.vjp(function, *arguments)
        return value, backward(jnp.cos(jnp.arange(value.size)).reshape(value.shape))

    return jax.device_get(jax.jit(both)(*arguments))


@pytest.mark.parametrize(
    ("form", "precision"),
    [
        ("dense", "float32"),
        ("sparse", "float32"),
        ("narrow", "float32"),
        ("sparse", "bfloat16"),
        ("narrow", "bfloat16"),
    ],
)
def test_the_folded_likelihood_is_the_decoders(form, precision):
    batch = Batch(None, packed(form, COUNTS))

    def plain(theta, beta):
        return decoder.log_likelihood(COUNTS, decoder.product_of_experts(theta, beta))

    def fast(theta, beta):
        bound = folded.bind(precision, folded.fold(beta), batch)
        return folded.log_likelihood(precision, bound, batch, theta)

    theta = RNG.exponential(size=(128, 5)).astype("f")
    beta = RNG.normal(size=(5, 90)).astype("f")
    expected = with_gradient(plain, theta, beta)
    tolerance = {"float32": 1e-4, "bfloat16": 0.02}[precision]
    assert_near(with_gradient(fast, theta, beta), expected, tolerance)
    assert_near(jax.jit(fast)(theta, beta), expected[0], tolerance)


def test_each_topic_alone_is_the_decoder_at_a_one_hot_theta():
    batch = Batch(None, COUNTS)
    beta = RNG.normal(size=(5, 90)).astype("f")
    found = jax.jit(lambda x: folded.alone(folded.bind("float32", folded.fold(x), batch), batch))
    assert_near(found(beta), COUNTS @ special.log_softmax(normalise(beta), 1).T, 1e-5)


@pytest.mark.parametrize("n_words", [50, 9000, 30_000])
def test_the_log_partition_survives_the_largest_possible_logit(n_words):
    rows = normalise(np.eye(2, n_words) * 1e3).astype("f")
    scaled = np.array([[1, 0], [-1, 0], [0.6, 0.8]], "f")
    expected = special.logsumexp(scaled.astype(float) @ rows, axis=1)
    found = jax.jit(folded.log_partition, static_argnums=0)("float32", scaled, rows)
    np.testing.assert_allclose(found, expected, rtol=1e-4)


def test_the_mlp_in_bfloat16_is_near_that_in_float32():
    batch = Batch(RNG.normal(size=(128, 6)).astype("f"), packed("narrow", COUNTS.clip(0, 3)))
    dropout = make_dropout(RNG.integers(2**32, size=(128, 3), dtype=np.uint32), 0.2)
    exact = policy.MLP(5, 90, 6, "both", "normal", "float32", (8, 7), "gelu")
    like = jax.eval_shape(lambda: exact.init(jax.random.key(0), batch, dropout, 0))
    params = jax.tree.map(lambda x: RNG.normal(0, 0.3, x.shape).astype("f"), like)
    found, expected = (
        with_gradient(lambda x, mlp=mlp: mlp.apply(x, batch, dropout, 0), params)
        for mlp in (exact.clone(precision="bfloat16"), exact)
    )
    assert_near(found, expected, 0.05)
    assert not np.allclose(found[0], expected[0], rtol=1e-4)


@pytest.mark.parametrize("form", ["dense", "sparse", "narrow"])
def test_counts_multiply_exactly(form):
    counts = RNG.integers(0, 2, (40, 30)) * RNG.integers(1, 128, (40, 30))
    counts[RNG.integers(40, size=9), RNG.integers(5, size=9)] = RNG.integers(128, 99_999, 9)
    keep = np.arange(40) % 7 > 0
    by_word = RNG.random((30, 4), np.float32)
    by_document = RNG.random((40, 4), np.float32)

    @jax.jit
    def products(counts):
        taken = take_rows(counts, np.arange(40)[::-1], keep)
        found, backward = jax.vjp(lambda x: project(taken, x), by_word)
        transposed = [*backward(by_document), project_transposed(taken, by_document)]
        return dense_counts(taken), found, transposed

    with jax.default_matmul_precision("bfloat16"):
        dense, found, transposed = products(packed(form, counts))
    counts = counts[::-1] * keep[:, None]
    assert (dense == counts).all()
    np.testing.assert_allclose(found, counts @ by_word, rtol=1e-6)
    np.testing.assert_allclose(transposed, [counts.T @ by_document] * 2, rtol=1e-6)


@pytest.mark.parametrize("fan_out", [2, 4, 10])
def test_a_search_of_any_width_finds_every_pair(fan_out):
    present = (RNG.random((30, 16)) < RNG.random(16) ** 2).astype(int)
    present[:, 0] = 1
    present[:, 7] = 0
    rows, columns = np.triu_indices(16)
    search = jax.jit(pairs._search, static_argnums=3)
    found = search(count_cooccurrence(present), rows, columns, fan_out)
    assert (found == (present.T @ present)[rows, columns]).all()


def test_bfloat16_rounds_operands_and_not_sums():
    left, right, weights = RNG.random((3, 300, 300), np.float32)
    a, b, w = (x.astype(jnp.bfloat16).astype(float) for x in (left, right, weights))

    @jax.jit
    def products(left, right):
        found, backward = jax.vjp(lambda *x: product(*x, "bfloat16"), left, right)
        return found, *backward(weights)

    found = products(left, right)
    np.testing.assert_allclose(found, [a @ b, w @ b.T, a.T @ w], rtol=1e-5)
    assert not np.allclose(found[0], left @ right, rtol=1e-4)
