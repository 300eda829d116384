"""A grid of 8 traced points × 4 seeds as one sweep, against 32 commands of one run each.

A command's first seed is seed 0 of its meta-seed, so the sweep's four seeds are four meta-seeds.
Both sides start with an empty compilation cache; the commands share theirs.
"""

import csv
import itertools
import os
import tempfile
from pathlib import Path

from commands import rltm
from common import newsgroups_flags, parser, print_table

GRID = {"kl_weight": (1, 3, 5, 10), "policy_dropout": (0, 0.2), "seed": (0, 1, 2, 3)}


def words_of(path: Path) -> list[tuple[str, str]]:
    with path.open(newline="") as file:
        return [(row["word"], row["weight"]) for row in csv.DictReader(file)]


def measure(data_dir: Path, folder: Path) -> list[tuple]:
    shared = [
        *newsgroups_flags(data_dir),
        "--config=paper",
        "--seeds=1",
        "--set=epochs=50",
        "--quiet",
    ]
    axes = [f"--grid={name}={','.join(map(str, values))}" for name, values in GRID.items()]
    os.environ["RLTM_CACHE"] = str(folder / "sweep-cache")
    together = rltm("sweep", "--input", *shared, *axes, "--out", folder / "sweep")[0]
    os.environ["RLTM_CACHE"] = str(folder / "fit-cache")
    apart, words = 0.0, []
    for number, point in enumerate(itertools.product(*GRID.values())):
        settings = [f"--set={name}={value}" for name, value in zip(GRID, point, strict=True)]
        apart += rltm("fit", *shared, *settings, "--out", folder / str(number))[0]
        words += words_of(folder / str(number) / "seed_topics.csv")
    return [(together, apart, apart / together, words == words_of(folder / "sweep" / "topics.csv"))]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["sweep, s", "32 commands, s", "times as fast", "equal top words and weights"],
            measure(parser(__doc__).parse_args().data_dir, Path(scratch)),
        )
