"""A model of format 2 was fitted with the encoder's default prompt before its own."""

import json
import shutil

from helpers import STORED, encode

from rltm_jax import TopicModel
from rltm_jax.disk.json_files import checksum


def test_a_released_model_keeps_its_doubled_prompt_when_it_is_saved_again(toy, tmp_path):
    class Prompted:
        default_prompt_name = "usual"

        def encode(self, texts, prompt="usual: "):
            seen.extend(prompt + text for text in texts)
            return encode(texts)

    seen = []
    shutil.copytree(STORED / "model-2", tmp_path / "old")
    path = tmp_path / "old" / "model.json"
    content = json.loads(path.read_text())
    content["model"]["config"]["encoder_prompt"] = "query: "
    path.write_text(json.dumps(content | {"checksum": checksum(content["model"])}))
    TopicModel.load(tmp_path / "old").save(tmp_path / "again")
    for name in ("old", "again"):
        TopicModel.load(tmp_path / name, encoder=Prompted()).transform(toy.texts[:1])
    assert seen == [f"usual: query: {toy.texts[0]}"] * 2
