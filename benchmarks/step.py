"""The paper's step on 20 Newsgroups.

speed      a seed's step on full batches, against eager PyTorch and its own matrix products
shapes     how it grows with V and K, beside how its arithmetic grows
precision  the topics' quality with bfloat16 products, beside float32
variance   of each estimator's gradient on one batch, at the start and after 100 epochs
"""

import dataclasses
import math
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from common import newsgroups, parser, print_table, product_rate, seconds
from jax.flatten_util import ravel_pytree
from synthetic import synthetic

import rltm_jax
from rltm_jax import Batch, Hyper, Spec, load_config
from rltm_jax.corpus import Corpus
from rltm_jax.embedding.precision import cpu_has_bfloat16
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import make_plan
from rltm_jax.fit.seeds import seed_tasks
from rltm_jax.runs.devices import count_workers
from rltm_jax.runs.engine import Engine
from rltm_jax.runs.program import dense_weights

BATCH_SIZE = 1024
BATCHES = 11
ROUNDS = 9
SHAPES = ((2000, 20), (20_000, 20), (2000, 200), (20_000, 200))
DRAWS = 100
ESTIMATORS = {
    "pathwise": {"estimator": "pathwise"},
    "REINFORCE, baseline=topic": {"baseline": "topic"},
    "REINFORCE, baseline=document": {"baseline": "document"},
    "REINFORCE, baseline=none": {"baseline": "none"},
    "RLOO, 4 actions": {"estimator": "rloo"},
}


def torch_epoch(
    embeddings: np.ndarray, counts: np.ndarray, device: str = "cpu", bfloat16: bool = False
) -> Callable[[], None]:
    """An epoch of the paper's model in eager PyTorch: pathwise, with no metrics.

    It is written from the equations, and reads dense tensors that are already in memory.
    """
    import torch
    from torch import nn
    from torch.nn import functional

    vectors = torch.from_numpy(embeddings).float().to(device)
    words = torch.from_numpy(counts).float().to(device)
    n_topics = 20

    def network() -> nn.Sequential:
        layers = []
        for width in (vectors.shape[1], 128):
            layers += [nn.Linear(width, 128), nn.GELU(), nn.Dropout(0.2)]
        return nn.Sequential(*layers, nn.Linear(128, n_topics))

    model = nn.Module()
    model.mean = network()
    model.log_std = network()
    model.beta = nn.Parameter(torch.empty(n_topics, words.shape[1]))
    for parameter in model.parameters():
        nn.init.normal_(parameter, std=0.02 if parameter.ndim == 2 else 0.0)
    model.prior_mean = nn.Parameter(torch.zeros(n_topics))
    model.prior_std = nn.Parameter(torch.full((n_topics,), 1 - 1 / n_topics))
    model.to(device)
    biases = [p for name, p in model.named_parameters() if name.endswith("bias")]
    others = [p for name, p in model.named_parameters() if not name.endswith("bias")]
    groups = [{"params": others, "weight_decay": 0.01}, {"params": biases, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, lr=3e-4)

    def loss(vectors: torch.Tensor, words: torch.Tensor) -> torch.Tensor:
        mean = model.mean(vectors)
        std = functional.layer_norm(model.log_std(vectors), mean.shape[1:]).exp()
        action = mean + std * torch.randn_like(std)
        theta = torch.exp(-0.5 * ((action - mean) / std) ** 2) / (std * math.sqrt(2 * math.pi))
        logits = functional.layer_norm(theta @ model.beta, words.shape[1:])
        log_likelihood = (words * logits.log_softmax(1)).sum(1)
        ratio = (std / model.prior_std) ** 2
        kl = 0.5 * (((mean - model.prior_mean) / model.prior_std) ** 2 + ratio - ratio.log() - 1)
        return (5 * kl.sum(1) - log_likelihood).mean()

    def epoch() -> None:
        for rows in torch.randperm(len(words), device=device).split(BATCH_SIZE):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=bfloat16):
                value = loss(vectors[rows], words[rows])
            value.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return epoch


def timer(corpus: Corpus, **settings: Any) -> Callable[[int], float]:
    """A function from the number of seeds in flight to the seconds of one seed's step."""
    plan = make_plan(load_config("paper", npmi_every=1, seeds=1, **settings), corpus)
    engine = Engine(plan.program, Inputs(plan.config, corpus).feed, 1)
    engine.compile(plan.hyper)
    chunk = engine.begin(seed_tasks(plan), [None])

    def per_step(n_seeds: int) -> float:
        chunks = [chunk] * (2 * n_seeds)
        with ThreadPoolExecutor(n_seeds) as pool:
            taken = seconds(lambda: list(pool.map(engine.advance, chunks)))
        return taken / (len(chunks) * plan.program.segment_steps)

    return per_step


def product_flops(spec: Spec) -> int:
    """Of a step: three products a weight, but two in a first layer, and the baseline's decoder.

    Those of K by K, and the counts', are left out.
    """
    first_layers = 2 * spec.embedding_size * spec.hidden_sizes[0]
    baseline = spec.n_topics * spec.vocab_size
    return 2 * BATCH_SIZE * (3 * dense_weights(spec) - first_layers + baseline)


def speed(arguments: Namespace) -> None:
    corpus = newsgroups(arguments.data_dir)
    # Whole batches only, so that a cheap short one flatters neither side.
    rows = corpus.train_rows[: BATCHES * BATCH_SIZE]
    is_left_out = ~np.isin(np.arange(len(corpus.is_test)), rows)
    corpus = dataclasses.replace(corpus, is_spare_copy=is_left_out)
    embeddings = corpus.embeddings[rows]
    counts = corpus.counts[rows].toarray()
    torch_wide = torch_epoch(embeddings, counts)
    reinforce = timer(corpus)
    pathwise = timer(corpus, estimator="pathwise")
    cores = count_workers()
    cases = {
        "eager PyTorch, pathwise, no metrics": lambda: seconds(torch_wide) / BATCHES,
        "REINFORCE": lambda: reinforce(cores),
        "pathwise": lambda: pathwise(cores),
        "REINFORCE, a lone seed": lambda: reinforce(1),
        "pathwise, a lone seed": lambda: pathwise(1),
    }
    if cpu_has_bfloat16():
        torch_narrow = torch_epoch(embeddings, counts, bfloat16=True)
        narrow = timer(corpus, precision="bfloat16")
        cases["eager PyTorch, bfloat16"] = lambda: seconds(torch_narrow) / BATCHES
        cases["REINFORCE, bfloat16"] = lambda: narrow(cores)
    floor = product_flops(Spec(n_topics=20, vocab_size=counts.shape[1])) / product_rate()
    cases["its matrix products at NumPy's rate"] = lambda: floor
    # In turns, so that a change in the machine's load falls on all alike.
    times = np.median([[case() for case in cases.values()] for _ in range(ROUNDS)], axis=0)
    table = [(x, 1e3 * t, times[0] / t, t / floor) for x, t in zip(cases, times, strict=True)]
    print_table(["step", "ms", "times as fast as PyTorch", "times the products' time"], table)


def shapes(arguments: Namespace) -> None:
    timers = [timer(synthetic(8192, 100, v, k), n_topics=k) for v, k in SHAPES]
    times = np.median([[one(count_workers()) for one in timers] for _ in range(ROUNDS)], axis=0)
    flops = [product_flops(Spec(vocab_size=v, n_topics=k)) for v, k in SHAPES]
    table = [
        (v, k, 1e3 * time, time / times[0], count / flops[0])
        for (v, k), time, count in zip(SHAPES, times, flops, strict=True)
    ]
    print_table(["V", "K", "ms", "times the first", "FLOPs, times the first"], table)


def precision(arguments: Namespace) -> None:
    corpus = newsgroups(arguments.data_dir)
    table = []
    for name in ("float32", "bfloat16"):
        config = load_config("paper", precision=name, epochs=arguments.epochs)
        result = rltm_jax.train(config, corpus, arguments.seeds)
        last = [result.history[x][:, -1] for x in ("npmi", "npmi_strict", "diversity")]
        cells = [f"{np.mean(x):.3f} ({min(x):.3f} to {max(x):.3f})" for x in last]
        table.append((name, *cells, f"{result.held_out['perplexity'].mean():.1f}"))
    print_table(["products", "NPMI", "strict NPMI", "diversity", "test perplexity"], table)


def gradient_variance(params: dict, batch: Batch, spec: Spec) -> jax.Array:
    """Summed over the policy's parameters. Without dropout, the action is the only noise."""

    def draw(key: jax.Array) -> jax.Array:
        hyper = Hyper(inference_dropout=0.0)
        _, gradient = rltm_jax.loss_and_gradient(params, batch, key, hyper, spec)
        return ravel_pytree(gradient["policy"])[0]

    return jax.lax.map(draw, jax.random.split(jax.random.key(0), DRAWS)).var(0).sum()


def variance(arguments: Namespace) -> None:
    corpus = newsgroups(arguments.data_dir)
    config = load_config("paper", epochs=100)
    spec, _ = rltm_jax.configure(config, corpus)
    batch = rltm_jax.make_batch(config, corpus, corpus.train_rows[11 * np.arange(BATCH_SIZE)])
    start = rltm_jax.init(jax.random.key(0), spec).params
    trained = jax.tree.map(lambda x: x[0], rltm_jax.train(config, corpus, 1).state.params)
    measure = jax.jit(gradient_variance, static_argnums=2)
    found = {}
    for name, switches in ESTIMATORS.items():
        changed = dataclasses.replace(spec, **switches)
        found[name] = [float(measure(params, batch, changed)) for params in (start, trained)]
    first, last = found["pathwise"]
    print_table(
        ["the policy's gradient", "at the start", "× pathwise", "at epoch 100", "× pathwise"],
        [(name, a, a / first, b, b / last) for name, (a, b) in found.items()],
    )


def main() -> None:
    parts = {part.__name__: part for part in (speed, shapes, precision, variance)}
    asking = parser(__doc__)
    asking.add_argument("--parts", nargs="+", choices=parts, default=["speed"])
    asking.add_argument("--epochs", type=int, default=1000, help="for `precision`")
    asking.add_argument("--seeds", type=int, default=4, help="for `precision`")
    arguments = asking.parse_args()
    for name in arguments.parts:
        parts[name](arguments)


if __name__ == "__main__":
    main()
