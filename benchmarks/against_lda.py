"""The whole default `rltm fit` of 20 Newsgroups beside one Gibbs LDA run, both on all cores."""

import os
import tempfile
from pathlib import Path

from commands import rltm
from common import newsgroups_flags, parser, print_table, seconds
from labelled import labelled
from peers import gibbs_lda


def main() -> None:
    data_dir = parser(__doc__).parse_args().data_dir
    job = labelled(data_dir, "20newsgroups").job
    times = {"tomotopy, 1,000 sweeps, from counted words": seconds(lambda: gibbs_lda(job, 0))}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RLTM_CACHE"] = str(Path(folder, "cache"))
        for name in ("nothing cached", "compiled before"):
            flags = [*newsgroups_flags(data_dir)[:2], "--out", Path(folder, name)]
            times[f"`rltm fit`, from file to report, {name}"] = rltm("fit", *flags)[0]
    lda = next(iter(times.values()))
    print_table(["what", "s", "share of LDA's"], [(n, t, t / lda) for n, t in times.items()])


if __name__ == "__main__":
    main()
