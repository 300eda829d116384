"""The two promises for the second release, as test_promises.py holds them for the first."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from interface import interface
from test_promises import COMMON, released  # noqa: F401

from rltm_jax import TopicModel

RELEASED = json.loads((Path(__file__).with_name("stored") / "interface-a80533b.json").read_text())


def test_every_released_argument_flag_and_setting_is_there():
    today = interface()
    for name, arguments in RELEASED["signatures"].items():
        found, by_position = today["signatures"][name], [x for x in arguments if "OR_KEY" in x[1]]
        assert found[: len(by_position)] == by_position, name
        assert all(x in found for x in arguments), name
        assert all(x[2] is not None for x in found if x not in arguments), name
    for command, flags in RELEASED["flags"].items():
        assert set(flags) <= set(today["flags"][command])
    assert RELEASED["paper"].items() <= today["paper"].items()


@pytest.mark.usefixtures("released")
def test_a_released_revised_model_gives_its_table_and_takes_more_changes(rltm):
    folder, texts = "version-2/updated", pd.read_csv("texts.csv")["text"]
    assert rltm("transform", folder, "texts.csv", "--details", "--out", "new.csv")[0] == 0
    found, expected = pd.read_csv("new.csv"), pd.read_csv("version-2/updated.csv")
    pd.testing.assert_frame_equal(found[expected.columns], expected, atol=1e-3)
    assert rltm("report", folder)[0] == 0
    model = TopicModel.load(folder)
    later = model.edit(texts, merge=[0, 1]).update(texts[:100])
    later.export("later.xlsx")
    assert later.topics()["name"].tolist()[1:5] == model.topics()["name"].tolist()[2:6]


@pytest.mark.slow
@pytest.mark.usefixtures("released")
def test_a_released_unfinished_run_goes_on(rltm):
    out = Path("version-2/unfinished")
    saved = [int(path.name.split("@")[1]) for path in out.glob("checkpoints/*@*")]
    flags = ["--set", "epochs=3000", "--set", "checkpoint_seconds=1", "--resume"]
    status, _, message = rltm("fit", *COMMON, *flags, "--out", out)
    assert status == 0, message
    assert json.loads((out / "summary.json").read_text())["timing"]["resumed_steps"] == sum(saved)
    step = min(saved)
    losses = pd.read_csv(out / "history.csv").groupby("step")["loss"].mean()
    assert np.mean(losses[step : step + 30]) == pytest.approx(
        np.mean(losses[step - 30 : step]), rel=0.05
    )
