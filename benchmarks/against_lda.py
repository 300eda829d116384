"""The whole default `rltm fit` of 20 Newsgroups beside one Gibbs LDA run, both on all cores."""

import json
import os
import tempfile
from pathlib import Path

from commands import rltm
from common import newsgroups_flags, parser, print_table, seconds
from labelled import labelled
from peers import gibbs_lda

from rltm_jax import metrics


def main() -> None:
    data_dir = parser(__doc__).parse_args().data_dir
    (job, labels), found = labelled(data_dir, "20newsgroups"), {}
    lda = seconds(lambda: found.update(gibbs_lda(job, 0)))
    scores = metrics.alignment(found["documents"], labels)
    rows = [("tomotopy, 1,000 sweeps, from counted words", lda, 1, scores["ari"], scores["nmi"])]
    source, embeddings, _ = newsgroups_flags(data_dir)
    with tempfile.TemporaryDirectory() as folder:
        for name, cache, flags in (
            ("raw text", "a", []),
            ("embeddings given", "b", [embeddings]),
            ("embeddings given, compiled before", "b", [embeddings]),
        ):
            os.environ["RLTM_CACHE"], out = str(Path(folder, cache)), Path(folder, name)
            taken = rltm("fit", source, *flags, "--label-column=label", "--out", out)[0]
            final = json.loads((out / "summary.json").read_text())["final"]
            rows.append((f"`rltm fit`, {name}", taken, taken / lda, final["ari"], final["nmi"]))
    print_table(["what", "s", "share of LDA's", "ARI", "NMI"], rows)


if __name__ == "__main__":
    main()
