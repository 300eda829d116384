"""A model that a80533b fitted with sentence-transformers gives what it gave from raw text."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from helpers import encode

from rltm_jax import TopicModel
from rltm_jax.inference.storage import save_model


def test_a_released_model_gives_its_proportions(shared_data, tmp_path, empty_cache):
    released = shared_data.with_name("released")
    shutil.copytree(released / "version-2" / "fitted", tmp_path / "fitted")
    expected = pd.read_csv(tmp_path / "fitted" / "documents.csv").filter(regex=r"^topic_\d+$")
    found = TopicModel.load(tmp_path / "fitted").transform(pd.read_csv(released / "texts.csv").text)
    assert expected.shape == (300, len(found.T))
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_a_released_model_keeps_its_doubled_prompt_when_it_is_saved_again(toy, tmp_path):
    class Prompted:
        default_prompt_name = "usual"

        def encode(self, texts, prompt="usual: "):
            seen.extend(prompt + text for text in texts)
            return encode(texts)

    seen, stored = [], TopicModel.load(Path(__file__).parents[1] / "stored" / "model-2")
    released = stored.fitted_.replace(config=stored.fitted_.config | {"encoder_prompt": "query: "})
    for number, model in enumerate(
        (
            released,
            released.replace(encoding=released.encoding._replace(keeps_default_prompt=False)),
        )
    ):
        save_model(model, tmp_path / str(number))
        TopicModel.load(tmp_path / str(number), encoder=Prompted()).transform(toy.texts[:1])
    assert seen == [f"usual: query: {toy.texts[0]}", f"query: {toy.texts[0]}"]
