"""What a user waits for: start-up, compiling, a small file, the report, and peak memory."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import newsgroups_flags, parser, print_table, seconds

from rltm_jax import TopicModel
from rltm_jax.readers.records import read_records


def rltm(*arguments: object) -> tuple[float, float]:
    """The command's seconds, and its peak memory in GB."""
    command = [sys.executable, "-m", "rltm_jax", *map(str, arguments)]
    ends = []
    taken = seconds(
        lambda: ends.append(os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0))
    )
    _, status, usage = ends[0]
    assert status == 0, command
    return taken, usage.ru_maxrss * (1e-9 if sys.platform == "darwin" else 1024e-9)


def measure(data_dir: Path, folder: Path) -> list[tuple[str, float]]:
    os.environ["RLTM_CACHE"] = str(folder / "cache")
    news = newsgroups_flags(data_dir)
    rows = [("`rltm --help`, s", min(rltm("--help")[0] for _ in range(3)))]
    paper = "fit", *news, "--config=paper", "--set=epochs=10", "--out"
    for name in ("cold", "from the persistent cache"):
        rltm(*paper, folder / name, "--seeds=2")
        timing = json.loads((folder / name / "summary.json").read_text())["timing"]
        rows.append((f"tracing and compiling the paper's config, {name}, s", timing["compile_s"]))
    memory = rltm(*paper, folder / "many", "--seeds=30")[1]
    rows.append(("peak memory with 30 seeds (10 epochs), GB", memory))

    out = folder / "default"
    rltm("fit", *news[:2], "--label-column=label", "--out", out)
    rows.append(("`rltm topics`, s", rltm("topics", out)[0]))
    rows.append(("`rltm report`, s", rltm("report", out)[0]))
    model, posts = TopicModel.load(out), read_records(news[0]).texts
    vectors = np.load(news[1].partition("=")[2])
    titles = read_records(data_dir / "stackoverflow.jsonl.gz").texts
    for name, texts in (("posts of 290 words", posts), ("titles of 5 words", titles)):
        given = vectors[: len(texts)]
        taken = min(seconds(lambda t=texts, e=given: model.transform(t, e)) for _ in range(3))
        rows.append((f"`transform`, {name}, thousands a second", len(texts) / taken / 1e3))

    (folder / "short.txt").write_text("\n".join(titles[::16][:1000]))
    taken = rltm("fit", folder / "short.txt", "--out", folder / "short")[0]
    rows.append(("1,000 short texts, file to report, nothing cached but the encoder, s", taken))
    return [*rows, ("`rltm demo`, likewise, s", rltm("demo", "--out", folder / "demo")[0])]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["what", "figure"], measure(parser(__doc__).parse_args().data_dir, Path(scratch))
        )
