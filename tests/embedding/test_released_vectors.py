"""A model that a80533b fitted with sentence-transformers gives its proportions from raw text."""

import shutil

import numpy as np
import pandas as pd

from rltm_jax import TopicModel


def test_a_released_model_gives_its_proportions(shared_data, tmp_path, empty_cache):
    released = shared_data.with_name("released")
    shutil.copytree(released / "version-2" / "fitted", tmp_path / "fitted")
    expected = pd.read_csv(tmp_path / "fitted" / "documents.csv").filter(regex=r"^topic_\d+$")
    found = TopicModel.load(tmp_path / "fitted").transform(pd.read_csv(released / "texts.csv").text)
    assert expected.shape == (300, len(found.T))
    np.testing.assert_allclose(found, expected, atol=1e-3)
