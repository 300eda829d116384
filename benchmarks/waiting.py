"""What a user waits for: whole commands, each in a process of its own and with empty caches."""

import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import newsgroups_flags, parser, print_table, read_corpus, rltm, seconds
from peers import Job, gibbs_lda

from rltm_jax import TopicModel, load_config, make_corpus, metrics


def summary_of(out: Path) -> dict:
    return json.loads((out / "summary.json").read_text())


def lda(data_dir: Path, folder: Path) -> None:
    """The default fit of 20 Newsgroups beside a quick Gibbs LDA, both on all cores."""
    posts = read_corpus(data_dir, "20newsgroups")
    labels = posts.labels
    config = load_config(n_topics=20, vocab_size=2000, max_document_share=0.5)
    job = Job(make_corpus(posts.texts, config, embeddings=posts.vectors), 20)
    started = time.perf_counter()
    topics = gibbs_lda(job, 0, learns_alpha=False)["documents"]
    of_lda = time.perf_counter() - started
    scores = metrics.alignment(topics, labels)
    rows = [("tomotopy, 1,000 sweeps, from counted words", of_lda, 1, scores["ari"], scores["nmi"])]
    source, embeddings, _ = newsgroups_flags(data_dir)
    for name, flags in (
        ("raw text, 20 topics", ["--topics=20"]),
        ("raw text, float32 encoder", ["--topics=20", "--set=encoder_precision=float32"]),
        ("embeddings given, 20 topics", [embeddings, "--topics=20"]),
        ("embeddings given, topics chosen", [embeddings]),
    ):
        os.environ["RLTM_CACHE"] = str(folder / f"cache of {name}")
        taken, _ = rltm("fit", source, *flags, "--label-column=label", "--out", folder / name)
        final = summary_of(folder / name)["final"]
        rows.append((f"`rltm fit`, {name}", taken, taken / of_lda, final["ari"], final["nmi"]))
    print_table(["what", "s", "share of LDA's", "ARI", "NMI"], rows)


def waits(data_dir: Path, folder: Path) -> None:
    """Start-up, compiling, a small file, the report, and peak memory."""
    os.environ["RLTM_CACHE"] = str(folder / "cache")
    news = newsgroups_flags(data_dir)
    rows = [("`rltm --help`, s", min(rltm("--help")[0] for _ in range(3)))]
    paper = "fit", *news, "--config=paper", "--set=epochs=10", "--out"
    for name in ("cold", "from the persistent cache"):
        rltm(*paper, folder / name, "--seeds=2")
        compiling = summary_of(folder / name)["timing"]["compile_s"]
        rows.append((f"tracing and compiling the paper's config, {name}, s", compiling))
    _, memory = rltm(*paper, folder / "many", "--seeds=30")
    rows.append(("peak memory with 30 seeds (10 epochs), GB", memory))

    out = folder / "default"
    rltm("fit", *news[:2], "--topics=20", "--label-column=label", "--out", out)
    rows.append(("`rltm topics`, s", rltm("topics", out)[0]))
    rows.append(("`rltm report`, s", rltm("report", out)[0]))
    model = TopicModel.load(out)
    posts = read_corpus(data_dir, "20newsgroups")
    titles = pd.read_json(data_dir / "stackoverflow.jsonl.gz", lines=True)["text"].tolist()
    for name, texts in (("posts of 290 words", posts.texts), ("titles of 5 words", titles)):
        given = posts.vectors[: len(texts)]
        taken = min(seconds(lambda t=texts, e=given: model.transform(t, e)) for _ in range(3))
        rows.append((f"`transform`, {name}, thousands a second", len(texts) / taken / 1e3))

    (folder / "short.txt").write_text("\n".join(titles[::16][:1000]))
    os.environ["RLTM_CACHE"] = str(folder / "empty")
    taken, _ = rltm("fit", folder / "short.txt", "--out", folder / "short")
    rows.append(("1,000 short texts, file to report, s", taken))
    print_table(["what", "figure"], rows)


def growth(data_dir: Path, folder: Path) -> None:
    """A fit of 20 Newsgroups and of ten times as many posts."""
    news = read_corpus(data_dir, "20newsgroups")
    rows = []
    for copies in (1, 10):
        with (folder / "posts.jsonl").open("w") as file:
            for copy in range(copies):
                for text in news.texts:
                    words = text.split(" ")
                    del words[1 + copy :: 20]  # so that no copy is set aside as a repeat
                    print(json.dumps({"text": " ".join(words)}), file=file)
        np.save(folder / "posts.npy", np.tile(news.vectors.astype(np.float16), (copies, 1)))
        os.environ["RLTM_CACHE"] = str(folder / f"cache-{copies}")
        flags = "--embeddings", folder / "posts.npy", "--topics=20"
        taken, memory = rltm("fit", folder / "posts.jsonl", *flags, "--out", folder / str(copies))
        first = rows[0][1] if rows else taken
        rows.append((f"{copies * len(news.texts):,}", taken, taken / first, memory))
    print_table(["posts", "s", "times the first", "peak resident GB"], rows)


def main() -> None:
    studies = {x.__name__: x for x in (lda, waits, growth)}
    asking = parser(__doc__)
    asking.add_argument("study", choices=list(studies))
    arguments = asking.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        studies[arguments.study](arguments.data_dir, Path(scratch))


if __name__ == "__main__":
    main()
