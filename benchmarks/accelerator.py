"""Two timings for an accelerator, which need no network; or, without one, a compilation for it.

First, `rltm fit` of raw 20 Newsgroups with every post embedded, beside sentence-transformers and,
if it is installed, BERTopic. Without the data folder the texts are made up, and without the default
encoder on disk its weights are random.

Second, the paper's 30 seeds × 1,000 epochs, with metrics at every step, against PyTorch's 30 runs.
PyTorch's time is that of some epochs of one run, scaled up.

--compile FILE times nothing. It compiles the program that `train` runs for those seeds with XLA's
compiler for an H100, writes its text to FILE, and prints its counts for one step as JSON. It needs
no GPU and no driver: only JAX's CUDA plugin and the CUDA toolkit's ptxas, as in jax[cuda13].
"""

import contextlib
import importlib.util
import io
import json
import math
import os
import re
import shutil
import tempfile
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
from common import newsgroups, parser, print_table, seconds
from jax.experimental import topologies
from step import torch_epoch
from synthetic import planted_texts, synthetic, write_random_encoder

from rltm_jax import InputError, cli, load_config, train
from rltm_jax.corpus import Corpus
from rltm_jax.embedding.identity import encoder_version
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.memory import choose_width
from rltm_jax.fit.plan import make_plan
from rltm_jax.readers.formats import read_table
from rltm_jax.runs import compiled
from rltm_jax.runs.engine import Engine
from rltm_jax.text.languages import ENGLISH_ENCODER

# As in 20 Newsgroups.
N_POSTS = 18_846
POST_WORDS = 250
N_TOPICS = 20
# An H100 SXM, in the fields of XLA's GpuDeviceInfoProto.
H100 = {
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "threads_per_warp": 32,
    "threads_per_block_limit": 1024,
    "threads_per_core_limit": 2048,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "shared_memory_per_block": 48 * 1024,
    "shared_memory_per_block_optin": 227 * 1024,
    "shared_memory_per_core": 228 * 1024,
    "l2_cache_size": 50 * 2**20,
    "device_memory_size": 79 * 2**30,
    "memory_bandwidth": 3_352_320_000_000,
    "cuda_compute_capability": "{ major: 9 }",
}
NO_KERNEL = ("parameter", "constant", "tuple", "get-tuple-element", "bitcast", "opt-barrier")
INSTRUCTION = re.compile(r"(%\S+) = (\(.*?\)|\S+) ([a-z-]+)\((.*?)\)(.*)")


def absent_h100() -> jax.sharding.Mesh:
    """A GPU to compile for. Call it before anything else uses JAX's devices."""
    if not any(importlib.util.find_spec(f"jax_cuda{n}_plugin") for n in (12, 13)):
        raise SystemExit("This needs JAX's CUDA plugin: pip install 'jax[cuda13]'.")
    os.environ["JAX_SKIP_CUDA_CONSTRAINTS_CHECK"] = "1"
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_enable_compilation_cache", False)
    jax.devices()
    device = " ".join(f"{name}: {value}" for name, value in H100.items())
    target = (
        f'gpu_device_info {{ {device} }} platform_name: "CUDA" device_description_str: "H100" '
        "dnn_version_info { major: 9 minor: 10 }"
    )
    topology = topologies.get_topology_desc(platform="cuda", target_config=target, topology="1x1x1")
    return jax.sharding.Mesh(np.array(topology.devices), ("rows",))


def compile_for(
    mesh: jax.sharding.Mesh, jitted: Any, args: tuple, kwargs: dict, options: dict
) -> str:
    """The compiled text of a call. Only a GPU that is present can be autotuned for."""

    def on_mesh(x: Any) -> Any:
        if isinstance(x, jax.sharding.Mesh):
            return mesh
        if not isinstance(x, jax.Array | np.ndarray | np.generic | jax.ShapeDtypeStruct):
            return x
        return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=jax.NamedSharding(mesh, jax.P()))

    args, kwargs = jax.tree.map(on_mesh, (args, kwargs))
    return jitted.lower(*args, **kwargs).compile(options | {"xla_gpu_autotune_level": 0}).as_text()


def count_bytes(shape: str) -> int:
    total = 0
    for kind, sizes in re.findall(r"(\w+)\[([\d,]*)\]", shape):
        bits = int(re.sub(r"\D", "", kind) or 8)
        total += bits // 8 * math.prod(int(size) for size in sizes.split(",") if size)
    return total


def count_work(text: str) -> Counter:
    """A compiled program's `kernels`, the `bytes` that they move, and its `waits_in_loops`.

    The GPU waits for the host at a conditional, at a callback, and at each turn of a loop whose
    length is unknown. A loop of that kind is counted for one turn.
    """
    computations = {}
    for block in text.split("\n\n"):
        head, _, body = block.strip().partition("\n")
        computations[head.split(" ")[0]] = INSTRUCTION.findall(body)

    def bytes_read(sizes: list[int], fused: list[tuple]) -> int:
        """An operand that a fusion only picks parts from costs those parts."""
        for name, _, kind, number, _ in fused:
            if kind != "parameter":
                continue
            users = [x for x in fused if name in x[3].split(", ")]
            if all(x[2] in ("gather", "dynamic-slice", "slice") for x in users):
                picked = sum(count_bytes(x[1]) for x in users)
                sizes[int(number)] = min(sizes[int(number)], picked)
        return sum(sizes)

    def visit(computation: str, times: int, is_in_loop: bool) -> Counter:
        work: Counter = Counter()
        size_of = {x[0]: count_bytes(x[1]) for x in computations[computation]}
        for name, _, kind, operands, rest in computations[computation]:
            called = [x for x in re.findall(r"%[\w.-]+", rest) if x in computations]
            if kind == "while":
                length = re.search(r'"known_trip_count":\{"n":"(\d+)"', rest)
                work["waits_in_loops"] += 0 if length else times
                body = re.findall(r"body=(%[\w.-]+)", rest)[0]
                work += visit(body, times * int(length[1]) if length else times, True)
            elif kind in ("call", "conditional"):
                work += visit(called[-1], times, is_in_loop)
            elif kind not in NO_KERNEL:
                sizes = [size_of[x] for x in re.findall(r"%[\w.-]+", operands)]
                fused = computations[called[0]] if kind == "fusion" else []
                work["kernels"] += times
                work["bytes"] += times * (bytes_read(sizes, fused) + size_of[name])
            if is_in_loop and (kind == "conditional" or "python_gpu_callback" in rest):
                work["waits_in_loops"] += times
        return work

    return visit("ENTRY", 1, False)


def compile_step(mesh: jax.sharding.Mesh, corpus: Corpus, n_seeds: int, path: Path) -> None:
    config = load_config("paper", precision="bfloat16", seeds=n_seeds, devices=1, memory_gb=80)
    with mock.patch.object(jax, "default_backend", lambda: "gpu"):
        plan = make_plan(config, corpus)
        width = choose_width(plan.config, plan.program, n_seeds)
        engine = Engine(plan.program, Inputs(plan.config, corpus).feed, width)
        arguments = engine.segment_arguments(plan.hyper)
        static = {"program": engine.padded}
        options = compiled.compiler_options(engine.padded)
        started = time.process_time()
        text = compile_for(mesh, compiled.advance_chunk, arguments, static, options)
        taken = time.process_time() - started
    path.write_text(text)
    work = count_work(text)
    steps = plan.program.segment_steps
    figures = {
        "steps": steps,
        "seeds": width,
        "kernels": round(work["kernels"] / steps),
        "gb": round(work["bytes"] / steps / 1e9, 2),
        "waits_in_loops": work["waits_in_loops"],
        "compile_cpu_s": round(taken, 1),
    }
    print(json.dumps(figures))


def time_fit(folder: Path, encoder: str) -> float:
    """With no vector cached."""
    for cached in (folder / "cache").glob("embeddings*"):
        shutil.rmtree(cached)
    command = ["fit", f"{folder}/texts.jsonl", f"--out={folder}/run", "--overwrite"]
    command += [f"--topics={N_TOPICS}", f"--encoder={encoder}", "--set=embed_all=True"]
    started = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        if status := cli.main(command):
            raise SystemExit(status)
    return time.perf_counter() - started


def torch_device() -> str:
    import torch

    if jax.default_backend() == "gpu" and not torch.cuda.is_available():
        raise SystemExit("JAX sees a GPU and PyTorch does not. Install PyTorch's CUDA build.")
    return "cuda" if jax.default_backend() == "gpu" else "cpu"


def time_peers(texts: list[str], encoder: str) -> Iterator[tuple[str, float, float | str]]:
    """PyTorch has no TPU here, so there it runs on the host, in float32."""
    import torch
    from sentence_transformers import SentenceTransformer

    device = torch_device()
    precision = "float32" if jax.default_backend() == "tpu" else fast_precision()
    size = 256 if device == "cuda" else 32  # its default of 32 would leave a GPU idle
    started = time.perf_counter()
    model = SentenceTransformer(encoder, device=device).to(getattr(torch, precision))
    vectors = model.encode(texts, batch_size=size)
    first = time.perf_counter() - started
    second = seconds(lambda: model.encode(texts, batch_size=size))
    yield f"sentence-transformers on {device}: load and embed", first, second
    if importlib.util.find_spec("bertopic"):
        from bertopic import BERTopic

        fitting = seconds(lambda: BERTopic().fit(texts, vectors.astype("float32")))
        yield "BERTopic: that, and its fit on the host", first + fitting, ""


def raw_text_to_report(arguments: Namespace, folder: Path) -> None:
    posts = arguments.data_dir / "20newsgroups.jsonl.gz"
    if posts.exists():
        what = "posts"
        texts = read_table(posts)["text"].tolist()
        texts = texts[:: max(len(texts) // arguments.texts, 1)][: arguments.texts]
    else:
        what = "made-up texts"
        texts, _ = planted_texts(arguments.texts, POST_WORDS, N_TOPICS)
    (folder / "texts.jsonl").write_text("".join(f"{json.dumps({'text': x})}\n" for x in texts))
    encoder = ENGLISH_ENCODER
    try:
        encoder_version(encoder)
    except InputError:
        what += ", random weights"
        encoder = write_random_encoder(folder / "encoder", texts)
    ours = ("file to report", time_fit(folder, encoder), time_fit(folder, encoder))
    header = [f"{len(texts):,} {what}, {fast_precision()}", "first run, s", "once compiled, s"]
    print_table(header, [ours, *time_peers(texts, encoder)])


def papers_runs(arguments: Namespace, corpus: Corpus, what: str) -> None:
    device = torch_device()
    rows = corpus.train_rows
    epoch = torch_epoch(corpus.embeddings[rows], corpus.counts[rows].toarray(), device)
    epoch()
    per_epoch = np.mean([seconds(epoch) for _ in range(min(arguments.epochs, 200))])
    baseline = float(per_epoch) * arguments.seeds * arguments.epochs
    table: list[tuple] = [(f"eager PyTorch on {device}, pathwise, no metrics", baseline, "", 1, "")]
    for estimator, precision in (("reinforce", None), ("pathwise", None), ("reinforce", "float32")):
        settings = {"estimator": estimator, "precision": precision, "epochs": arguments.epochs}
        result = train(load_config("paper", npmi_every=1, **settings), corpus, arguments.seeds)
        taken = result.timing["train_s"]
        npmi = float(result.history["npmi"][:, -1].mean())
        name = f"{estimator}, {precision or 'default'} products"
        table.append((name, taken, result.timing["compile_s"], baseline / taken, npmi))
    print_table([what, "training, s", "compiling, s", "times as fast", "last NPMI"], table)


def papers_corpus(data_dir: Path) -> tuple[Corpus, str]:
    if data_dir.is_dir():
        return newsgroups(data_dir), "20 Newsgroups"
    return synthetic(11_314, 96, 2000, N_TOPICS), "synthetic documents"


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--texts", type=int, default=N_POSTS, help="0 skips the first timing")
    asking.add_argument("--epochs", type=int, default=1000, help="0 skips the second")
    asking.add_argument("--seeds", type=int, default=30)
    asking.add_argument("--compile", type=Path, metavar="FILE")
    arguments = asking.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HF_HUB_OFFLINE="1", RLTM_CACHE=f"{folder}/cache")
        if arguments.compile:
            mesh = absent_h100()
            corpus, _ = papers_corpus(arguments.data_dir)
            compile_step(mesh, corpus, arguments.seeds, arguments.compile)
            return
        if arguments.texts:
            raw_text_to_report(arguments, Path(folder))
        if arguments.epochs:
            papers_runs(arguments, *papers_corpus(arguments.data_dir))


if __name__ == "__main__":
    main()
