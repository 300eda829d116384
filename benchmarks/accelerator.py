"""The paper's 30 seeds × 1,000 epochs, with metrics at every step, against PyTorch's 30 runs.

It needs no network. Without the data folder it uses synthetic documents of the same shape.
PyTorch's time is that of some epochs of one run, scaled up.

With --lowered it needs no accelerator: it builds one step as an accelerator would get it, and
prints its scattered updates and the bytes that it moves, as JSON.
"""

import json
from unittest import mock

import jax
from common import newsgroups, parser, print_table, seconds

from rltm_jax import load_config, train
from rltm_jax.corpus import Corpus
from rltm_jax.experiments.synthetic import synthetic
from rltm_jax.runtime import memory
from rltm_jax.runtime.lowered import step_costs
from rltm_jax.runtime.plan import make_plan


def lowered(corpus: Corpus, n_seeds: int) -> dict[str, int]:
    with mock.patch.object(memory, "on_cpu", lambda: False):
        config = load_config("paper", precision="bfloat16", seeds=n_seeds, devices=1, memory_gb=80)
        return step_costs(make_plan(config, corpus), n_seeds)


def main() -> None:
    asking = parser(__doc__)
    asking.add_argument("--epochs", type=int, default=1000)
    asking.add_argument("--seeds", type=int, default=30)
    asking.add_argument("--lowered", action="store_true")
    arguments = asking.parse_args()
    is_real = arguments.data_dir.is_dir()
    corpus = newsgroups(arguments.data_dir) if is_real else synthetic(11_314, 96, 2000, 20)
    if arguments.lowered:
        print(json.dumps(lowered(corpus, arguments.seeds)))
        return
    import torch
    from torch_baseline import make_epoch

    device = "cuda" if jax.default_backend() == "gpu" else "cpu"
    if device == "cuda" and not torch.cuda.is_available():
        raise SystemExit("JAX sees a GPU and PyTorch does not. Install PyTorch's CUDA build.")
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
    what = "20 Newsgroups" if is_real else "synthetic documents"
    print_table([what, "training, s", "compiling, s", "times as fast", "last NPMI"], table)


if __name__ == "__main__":
    main()
