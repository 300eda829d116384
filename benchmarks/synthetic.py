"""Made-up corpora and texts of any shape, and an encoder with random weights."""

import itertools
import json
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from scipy import sparse

from rltm_jax.corpus import Corpus
from rltm_jax.disk.spool import join, slices, stack_counts
from rltm_jax.embedded_corpus import make_corpus
from rltm_jax.embedding.pretrained import NAMES

# The default encoder's sizes.
WIDTH = 384
N_HEADS = 12
HIDDEN_SIZE = 1536
MAX_TOKENS = 256
VOCAB_SIZE = 30_522

WORDS_PER_TOPIC = 100
OWN_SHARE = 0.7  # of a text's words; enough for any sound fit to find the topics
SPREAD = 1.0  # of the log of a document's length, as in posts and reviews


def synthetic(n_documents: int, length: int, vocab_size: int, n_topics: int) -> Corpus:
    """`length` is the mean. As in real texts, a few documents are dozens of times as long."""
    rng = np.random.default_rng(0)
    frequencies = 1 / np.arange(2, vocab_size + 2)
    ranks = rng.choice(vocab_size, 1 << 16, p=frequencies / frequencies.sum()).astype(np.int32)
    topics = rng.integers(n_topics, size=n_documents, dtype=np.int32)
    centres = rng.standard_normal((n_topics, WIDTH), np.float32)

    def counts(some: np.ndarray) -> sparse.csr_array:
        lengths = np.ceil(length * rng.lognormal(-(SPREAD**2) / 2, SPREAD, len(some))).astype(int)
        words = ranks[rng.integers(1 << 16, size=lengths.sum(), dtype=np.uint16)]
        shifts = np.repeat(some * (vocab_size // n_topics), lengths)
        words[::2] = (words[::2] + shifts[::2]) % vocab_size
        entries = np.ones(len(words), np.int32), words, np.append(0, lengths.cumsum())
        block = sparse.csr_array(entries, (len(some), vocab_size))
        block.sum_duplicates()
        return block

    def vectors(some: np.ndarray) -> np.ndarray:
        noise = rng.standard_normal((len(some), WIDTH), np.float32)
        return (centres[some] + noise) / (2 * WIDTH) ** 0.5

    blocks = [topics[part] for part in slices(n_documents)]
    return make_corpus(
        stack_counts(map(counts, blocks)),
        "paper",
        vocabulary=[f"w{number}" for number in range(vocab_size)],
        embeddings=join(map(vectors, blocks)),
    )


def planted_texts(n_texts: int, length: int, n_topics: int) -> tuple[list[str], np.ndarray]:
    """Texts of about `length` words, by Zipf's law, and the topic that most of each come from."""
    rng = np.random.default_rng(0)
    syllables = map("".join, itertools.product("bdfgklmnprstvz", "aiou"))
    words = rng.permutation(list(map("".join, itertools.product(syllables, repeat=3))))
    shares = 1 / np.arange(2, WORDS_PER_TOPIC + 2)
    topics = rng.integers(n_topics, size=n_texts)

    def write(topic: int) -> str:
        size = rng.integers(length // 2, 3 * length // 2 + 1)
        ranks = rng.choice(WORDS_PER_TOPIC, size, p=shares / shares.sum())
        sources = np.where(rng.random(size) < OWN_SHARE, topic, n_topics)
        return " ".join(words[WORDS_PER_TOPIC * sources + ranks]) + "."

    return list(map(write, topics)), topics


def write_random_encoder(folder: Path, texts: Iterable[str], n_layers: int = 6) -> str:
    """A BERT of the default encoder's sizes, with a tokenizer learned from the texts.

    Its layers change a token's vector little, so texts that share words get like vectors.
    """
    from safetensors.numpy import save_file
    from tokenizers import BertWordPieceTokenizer, processors

    folder.mkdir(parents=True, exist_ok=True)
    tokenizer = BertWordPieceTokenizer()
    tokenizer.train_from_iterator(texts, VOCAB_SIZE, show_progress=False)
    marks = ((mark, tokenizer.token_to_id(mark)) for mark in ("[SEP]", "[CLS]"))
    tokenizer.post_processor = processors.BertProcessing(*marks)
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {
        "model_type": "bert",
        "vocab_size": tokenizer.get_vocab_size(),
        "hidden_size": WIDTH,
        "num_hidden_layers": n_layers,
        "num_attention_heads": N_HEADS,
        "intermediate_size": HIDDEN_SIZE,
        "max_position_embeddings": MAX_TOKENS,
    }
    (folder / "config.json").write_text(json.dumps(config), "utf-8")
    save_file(_random_weights(tokenizer.get_vocab_size(), n_layers), folder / "model.safetensors")
    return str(folder)


def _random_weights(vocab_size: int, n_layers: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(0)
    root, parts = NAMES["bert"]
    norm = (WIDTH,)
    sizes = [(WIDTH, WIDTH)] * 4 + [norm, (HIDDEN_SIZE, WIDTH), (WIDTH, HIDDEN_SIZE), norm]
    of_layer = dict(zip(parts.split(), sizes, strict=True))
    shapes = {f"{root}.{n}.{part}": x for n in range(n_layers) for part, x in of_layer.items()}
    weights = {}
    for name, shape in (shapes | {"embeddings.LayerNorm": norm}).items():
        weights[f"{name}.weight"] = (shape == norm) + 0.02 * rng.standard_normal(shape, np.float32)
        weights[f"{name}.bias"] = 0.02 * rng.standard_normal(shape[0], np.float32)
    tables = ("word", vocab_size, 1), ("position", MAX_TOKENS, 0.1), ("token_type", 2, 0.1)
    for name, size, scale in tables:
        table = scale * rng.standard_normal((size, WIDTH), np.float32)
        weights[f"embeddings.{name}_embeddings.weight"] = table
    return weights
