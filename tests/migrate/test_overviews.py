"""The breakdowns of earlier formats keep their figures."""

import json

import numpy as np
import pytest
from helpers import STORED

from rltm_jax import TopicModel
from rltm_jax.describe.privacy import without_text
from rltm_jax.report.findings import findings
from rltm_jax.report.page import write_report


@pytest.mark.parametrize("version", [1, 2, 3])
def test_breakdowns_keep_their_figures_and_give_no_finding(version, tmp_path):
    folder = STORED / f"version-{version}" / "finished" / "model"
    stored = json.loads((folder / "model.json").read_text())["model"]["overview"]
    model = TopicModel.load(folder)
    for by in ("time", "group"):
        table = model.breakdown(by)
        for column, figure in (("share", "mean"), ("low", "low"), ("high", "high")):
            assert table[column].tolist() == np.ravel(stored[by][figure]).tolist()
        assert "mean proportions" in table.attrs["note"]
    trends = stored["time"].get("trends", [])
    assert model.trends()[["before", "p"]].to_numpy().tolist() == [
        [x["before"], x["p"]] for x in trends
    ]
    topics = model.topics()
    np.testing.assert_allclose(topics["share"], topics["size"] / topics["size"].sum())
    assert model.fitted_.overview.flags["group_column"] == ["team"]
    assert not any(
        point.evidence for finding in findings(model.fitted_) for point in finding.points
    )
    write_report(tmp_path / "a.html", without_text(model.fitted_))
    assert "An earlier release stored these" in (tmp_path / "a.html").read_text()
