"""A tiny BERT with random weights, for tests that need an encoder's folder and not its meaning."""

import itertools
import json
import string

import numpy as np
import pytest
from safetensors.numpy import save_file
from tokenizers import BertWordPieceTokenizer

WIDTH, HIDDEN_SIZE, MAX_TOKENS = 32, 48, 64
LAYER = {
    "attention.self.query": (WIDTH, WIDTH),
    "attention.self.key": (WIDTH, WIDTH),
    "attention.self.value": (WIDTH, WIDTH),
    "attention.output.dense": (WIDTH, WIDTH),
    "attention.output.LayerNorm": (WIDTH,),
    "intermediate.dense": (HIDDEN_SIZE, WIDTH),
    "output.dense": (WIDTH, HIDDEN_SIZE),
    "output.LayerNorm": (WIDTH,),
}


def write_tiny_encoder(folder, seed=0):
    """Its one layer changes a token's vector little, so texts that share words get like vectors."""
    folder.mkdir(parents=True, exist_ok=True)
    pieces = [*string.digits, *string.punctuation]
    for length in (1, 2, 3):
        pieces += map("".join, itertools.product(string.ascii_lowercase, repeat=length))
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces, *(f"##{x}" for x in pieces)]
    tokenizer = BertWordPieceTokenizer({token: number for number, token in enumerate(tokens)})
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "bert",
        "vocab_size": len(tokens),
        "hidden_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "intermediate_size": HIDDEN_SIZE,
        "max_position_embeddings": MAX_TOKENS,
    }
    (folder / "config.json").write_text(json.dumps(config))

    rng = np.random.default_rng(seed)

    def noise(scale, *shape):
        return scale * rng.standard_normal(shape, np.float32)

    weights = {
        "embeddings.word_embeddings.weight": noise(1, len(tokens), WIDTH),
        "embeddings.position_embeddings.weight": noise(0.1, MAX_TOKENS, WIDTH),
        "embeddings.token_type_embeddings.weight": noise(0.1, 2, WIDTH),
    }
    shapes = {f"encoder.layer.0.{name}": shape for name, shape in LAYER.items()}
    for name, shape in (shapes | {"embeddings.LayerNorm": (WIDTH,)}).items():
        weights[f"{name}.weight"] = name.endswith("Norm") + noise(0.05, *shape)
        weights[f"{name}.bias"] = noise(0.02, shape[0])
    save_file(weights, folder / "model.safetensors")
    return str(folder)


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """The folder. Copy it before changing it."""
    return write_tiny_encoder(tmp_path_factory.mktemp("tiny_encoder"))
