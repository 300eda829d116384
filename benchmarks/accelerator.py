"""Two timings for an accelerator. They need no network.

First, `rltm fit` of raw 20 Newsgroups with every post embedded, stage by stage, beside
sentence-transformers and, if it is installed, BERTopic. Without the data folder the texts are made
up, and without the default encoder on disk its weights are random.

Second, the paper's 30 seeds × 1,000 epochs, with metrics at every step, against PyTorch's 30 runs.
PyTorch's time is that of some epochs of one run, scaled up.

With --lowered it needs no accelerator: it builds one step as an accelerator would get it, and
prints its scattered updates and the bytes that it moves, as JSON.
"""

import contextlib
import importlib.util
import io
import json
import os
import pkgutil
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
from common import newsgroups, parser, print_table, seconds

from rltm_jax import InputError, cli, load_config, train
from rltm_jax.corpus import Corpus
from rltm_jax.embedding.identity import encoder_version
from rltm_jax.embedding.precision import fast_precision
from rltm_jax.readers.records import read_records
from rltm_jax.runs import memory
from rltm_jax.runs.lowered import step_costs
from rltm_jax.runs.plan import make_plan
from rltm_jax.sweeps.random_encoder import planted_texts, write_random_encoder
from rltm_jax.sweeps.synthetic import synthetic
from rltm_jax.text.languages import ENGLISH_ENCODER

STAGES = {
    "clean and count": "rltm_jax.cli.run_folder.count_corpus",
    "load the encoder and embed": "rltm_jax.fit.pipeline.with_embeddings",
    "graph, starts and runs": "rltm_jax.fit.pipeline.run_seeds",
    "consensus": "rltm_jax.fit.pipeline.combine_runs",
    "the model": "rltm_jax.fit.pipeline.build_model",
    "describe the topics": "rltm_jax.fit.pipeline.describe_fit",
    "write the files and the report": "rltm_jax.cli.run_folder.write_outputs",
}
N_POSTS, POST_WORDS, N_TOPICS = 18_846, 250, 20  # as in 20 Newsgroups


def lowered(corpus: Corpus, n_seeds: int) -> dict[str, int]:
    with mock.patch.object(memory, "on_cpu", lambda: False):
        config = load_config("paper", precision="bfloat16", seeds=n_seeds, devices=1, memory_gb=80)
        return step_costs(make_plan(config, corpus), n_seeds)


@contextlib.contextmanager
def timing(stage: str, times: dict[str, float]) -> Iterator[None]:
    function: Callable = pkgutil.resolve_name(STAGES[stage])

    def timed(*arguments: Any, **named: Any) -> Any:
        started = time.perf_counter()
        result = function(*arguments, **named)
        times[stage] += time.perf_counter() - started
        return result

    with mock.patch(STAGES[stage], timed):
        yield


def fit_by_stage(folder: Path, encoder: str) -> dict[str, float]:
    """With no vector cached."""
    for cached in (folder / "cache").glob("embeddings*"):
        shutil.rmtree(cached)
    command = ["fit", f"{folder}/texts.jsonl", f"--out={folder}/run", "--overwrite"]
    command += [f"--topics={N_TOPICS}", f"--encoder={encoder}", "--set=embed_all=True"]
    times, started = dict.fromkeys(STAGES, 0.0), time.perf_counter()
    with contextlib.ExitStack() as stack, contextlib.redirect_stdout(io.StringIO()):
        for stage in STAGES:
            stack.enter_context(timing(stage, times))
        if status := cli.main(command):
            raise SystemExit(status)
    whole = time.perf_counter() - started
    return times | {"read, and all else": whole - sum(times.values()), "**file to report**": whole}


def torch_device() -> str:
    import torch

    if jax.default_backend() == "gpu" and not torch.cuda.is_available():
        raise SystemExit("JAX sees a GPU and PyTorch does not. Install PyTorch's CUDA build.")
    return "cuda" if jax.default_backend() == "gpu" else "cpu"


def time_peers(texts: list[str], encoder: str) -> Iterator[tuple[str, float, float | str]]:
    """PyTorch has no TPU here, so there it runs on the host, in float32."""
    import torch
    from sentence_transformers import SentenceTransformer

    device, vectors = torch_device(), []
    precision = "float32" if jax.default_backend() == "tpu" else fast_precision()
    started = time.perf_counter()
    model = SentenceTransformer(encoder, device=device).to(getattr(torch, precision))
    loading = time.perf_counter() - started
    size = 256 if device == "cuda" else 32  # its default of 32 would leave a GPU idle
    times = [seconds(lambda: vectors.append(model.encode(texts, batch_size=size))) for _ in "12"]
    yield f"sentence-transformers on {device}: load and embed", loading + times[0], times[1]
    if importlib.util.find_spec("bertopic"):
        from bertopic import BERTopic

        fitting = seconds(lambda: BERTopic().fit(texts, vectors[0].astype("float32")))
        yield "BERTopic: that, and its fit on the host", loading + times[0] + fitting, ""


def raw_text_to_report(arguments: Namespace, folder: Path) -> None:
    posts = arguments.data_dir / "20newsgroups.jsonl.gz"
    if posts.exists():
        what, texts = "posts", list(read_records(posts).texts)
        texts = texts[:: max(len(texts) // arguments.texts, 1)][: arguments.texts]
    else:
        what, texts = "made-up texts", planted_texts(arguments.texts, POST_WORDS, N_TOPICS)[0]
    (folder / "texts.jsonl").write_text("".join(f"{json.dumps({'text': x})}\n" for x in texts))
    try:
        encoder_version(encoder := ENGLISH_ENCODER)
    except InputError:
        what, encoder = f"{what}, random weights", write_random_encoder(folder / "encoder", texts)
    first, second = fit_by_stage(folder, encoder), fit_by_stage(folder, encoder)
    rows = [(stage, first[stage], second[stage]) for stage in first]
    header = [f"{len(texts):,} {what}, {fast_precision()}", "first run, s", "once compiled, s"]
    print_table(header, [*rows, *time_peers(texts, encoder)])


def papers_runs(arguments: Namespace, corpus: Corpus, what: str) -> None:
    from torch_baseline import make_epoch

    device = torch_device()
    rows, timed = corpus.train_rows, min(arguments.epochs, 200)
    epoch = make_epoch(corpus.embeddings[rows], corpus.counts[rows].toarray(), device)
    epoch()
    baseline = seconds(lambda: [epoch() for _ in range(timed)])
    baseline *= arguments.seeds * arguments.epochs / timed
    table = [(f"eager PyTorch on {device}, pathwise, no metrics", baseline, "", 1.0, "")]
    for estimator, precision in (("reinforce", None), ("pathwise", None), ("reinforce", "float32")):
        settings = {"estimator": estimator, "precision": precision, "epochs": arguments.epochs}
        result = train(load_config("paper", npmi_every=1, **settings), corpus, arguments.seeds)
        taken, npmi = result.timing["train_s"], float(result.history["npmi"][:, -1].mean())
        name = f"{estimator}, {precision or 'default'} products"
        table.append((name, taken, result.timing["compile_s"], baseline / taken, npmi))
    print_table([what, "training, s", "compiling, s", "times as fast", "last NPMI"], table)


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--texts", type=int, default=N_POSTS, help="0 skips the first timing")
    asking.add_argument("--epochs", type=int, default=1000, help="0 skips the second")
    asking.add_argument("--seeds", type=int, default=30)
    asking.add_argument("--lowered", action="store_true")
    arguments = asking.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HF_HUB_OFFLINE="1", RLTM_CACHE=f"{folder}/cache")
        if arguments.texts and not arguments.lowered:
            raw_text_to_report(arguments, Path(folder))
        is_real = arguments.data_dir.is_dir()
        corpus = newsgroups(arguments.data_dir) if is_real else synthetic(11_314, 96, 2000, 20)
        if arguments.lowered:
            print(json.dumps(lowered(corpus, arguments.seeds)))
        elif arguments.epochs:
            papers_runs(arguments, corpus, "20 Newsgroups" if is_real else "synthetic documents")


if __name__ == "__main__":
    main()
