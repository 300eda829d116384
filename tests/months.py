"""Two months of planted tickets. The second has a fifth theme, and twice as much of the first."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from helpers import SMALL, encode, planted

from rltm_jax import TopicModel
from rltm_jax.cli import main


class Month(NamedTuple):
    texts: list
    embeddings: np.ndarray
    labels: np.ndarray
    flags: list  # the file, and its embeddings


@pytest.fixture(scope="session")
def five():
    return planted(5, 2500, seed=1)


@pytest.fixture(scope="session")
def months(five, tmp_path_factory):
    folder, found, start = tmp_path_factory.mktemp("months"), {}, 0
    for number, (name, sizes) in enumerate(
        {"may": (100, 100, 100, 100, 0), "june": (200, 80, 80, 80, 60), "july": (50,) * 4}.items()
    ):
        chosen = [np.flatnonzero(five.labels == k)[start : start + n] for k, n in enumerate(sizes)]
        rows, start = np.sort(np.concatenate(chosen)), start + max(sizes)
        texts, labels = [five.texts[row] for row in rows], five.labels[rows]
        table = {
            "id": [f"{name}-{row:03}" for row in range(len(rows))],
            "date": [f"2024-0{5 + number}-{1 + row % 28:02}" for row in range(len(rows))],
            "topic": np.where(labels == 1, "=1+1", "#N/A"),
            "stars": 1 + rows % 5,
            "message": texts,
        }
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False)
        np.save(folder / f"{name}.npy", five.embeddings[rows])
        flags = [folder / f"{name}.csv", "--embeddings", folder / f"{name}.npy"]
        found[name] = Month(texts, five.embeddings[rows], labels, flags)
    return found


@pytest.fixture(scope="session")
def may_run(months, tmp_path_factory):
    out = tmp_path_factory.mktemp("may") / "run"
    flags = "--seeds 2 --id-column id --time-column date --period week --group-column topic"
    settings = [f"--set={name}={value}" for name, value in SMALL.items()]
    source = map(str, months["may"].flags)
    assert main(["fit", *source, *flags.split(), *settings, "--details", f"--out={out}"]) == 0
    assert main(["topics", str(out), "--rename", "1=Billing"]) == 0
    return out


@pytest.fixture
def model(may_run):
    return TopicModel.load(may_run, encoder=encode)
