"""The Flax encoder, and the way round it, against sentence-transformers."""

import json
import string

import jax
import numpy as np
import pytest

from rltm_jax import Encoder, InputError
from rltm_jax.embedding import library_encoder, vectors
from rltm_jax.embedding.flax_encoder import FlaxEncoder
from rltm_jax.embedding.identity import encoder_version
from rltm_jax.embedding.pretrained import POOLINGS
from rltm_jax.embedding.vectors import Encoding, embed
from rltm_jax.text import languages
from rltm_jax.text.weighting import unit_rows

LONG = "The rocket reached orbit, and then it came down. " * 70
TEXTS = [
    "A short one.",
    LONG,
    "",
    " \n",
    "Élève à l'école: ÜBER naïve ﬁancé ½",
    "我们的经济政策和足球比赛。",
    "x" + " " * 5000 + "late words",
    "  Signs <pad> and [PAD], <mask> or </s> in a text\t🙂 ",
    *(LONG[:n] for n in (1, 45, 150)),
]
SIZES = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
SIZES |= {"intermediate_size": 24, "initializer_range": 0.3}


def reference(name, **settings):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(name), device="cpu", **settings)


def runner(name, precision="float32"):
    return vectors.load_encoder(str(name), encoder_version(str(name)), precision)


def run(name, texts, precision="float32", prompt=""):
    """Without the cache, and with blank texts."""
    found = {}
    for rows, some, _ in runner(name, precision).batches(texts, prompt):
        found.update(zip(rows, some, strict=True))
    return np.array([found[row] for row in range(len(texts))])


def tiny_tokenizer(kind):
    import transformers as hf
    from tokenizers.pre_tokenizers import ByteLevel

    letters, marks = (
        [*string.ascii_letters, *".,é的我"],
        ["<s>", "<pad>", "</s>", "<unk>", "<mask>"],
    )
    if kind == "xlm-roberta":
        return hf.XLMRobertaTokenizer([(x, -1.0) for x in (*marks, "▁", "▁the", *letters)])
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{x}" for x in letters)]
    pieces = sorted(ByteLevel.alphabet()) if kind == "roberta" else pieces
    made = {"roberta": hf.RobertaTokenizer, "mpnet": hf.MPNetTokenizer}.get(kind, hf.BertTokenizer)
    return made({piece: number for number, piece in enumerate([*marks, *pieces])})


def write_transformer(folder, kind, limit=140, with_task=False, **settings):
    """With random weights, its biases and LayerNorms too."""
    import torch
    import transformers as hf

    torch.manual_seed(0)
    tokenizer = tiny_tokenizer(kind)
    tokenizer.model_max_length = limit
    sizes = SIZES | {"hidden_dim": 24} if kind == "distilbert" else SIZES
    sizes = sizes | {"vocab_size": len(tokenizer), "max_position_embeddings": limit + 2}
    config = hf.AutoConfig.for_model(kind, pad_token_id=tokenizer.pad_token_id, **sizes | settings)
    model = (hf.AutoModelForMaskedLM if with_task else hf.AutoModel).from_config(config)
    for weights in model.parameters():
        weights.data += 0.1 * torch.randn_like(weights)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def write_model(folder, kind="bert", pooling=("mean",), include_prompt=True, head=(), **settings):
    """With the default prompt "topic: "."""
    from sentence_transformers import SentenceTransformer

    model = reference(write_transformer(folder / "plain", kind, **settings))
    pool = type(model[1])(16, pooling, include_prompt=include_prompt)
    prompts = {"prompts": {"usual": "topic: "}, "default_prompt_name": "usual"}
    whole = SentenceTransformer(modules=[model[0], pool, *head], device="cpu", **prompts)
    whole.save(str(folder / "whole"), create_model_card=False)
    return folder / "whole"


def rewrite(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_like_the_library(folder, kind=FlaxEncoder):
    assert isinstance(runner(folder), kind)
    np.testing.assert_allclose(run(folder, TEXTS), reference(folder).encode(TEXTS), atol=2e-5)


@pytest.mark.parametrize(
    "name",
    [
        languages.ENGLISH_ENCODER,
        *(
            pytest.param(name, marks=pytest.mark.slow)
            for name in (
                languages.MULTILINGUAL_ENCODER,
                "intfloat/e5-small-v2",
                "all-mpnet-base-v2",
                "distilbert/distilbert-base-uncased",
                "FacebookAI/roberta-base",
                "FacebookAI/xlm-roberta-base",
            )
        ),
    ],
)
def test_real_weights(name):
    expected = reference(name).encode(TEXTS, batch_size=1)
    for precision, least in (("float32", 0.999_99), ("bfloat16", 0.999)):
        found = run(name, TEXTS, precision)
        cosine = np.vecdot(unit_rows(found), unit_rows(expected)).min()
        print(f"{name}, {precision}: a least cosine of {cosine:.7f}")
        assert isinstance(runner(name, precision), FlaxEncoder) and cosine > least
        lengths = np.linalg.norm([found, expected], axis=-1)
        np.testing.assert_allclose(*lengths, rtol=0.01)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("bert", {"limit": 520}),  # which attends a head at a time
        ("roberta", {"with_task": True, "layer_norm_eps": 0.01}),
        ("xlm-roberta", {"type_vocab_size": 1}),
        ("mpnet", {}),
        ("distilbert", {"with_task": True}),
    ],
)
def test_each_architecture(kind, settings, tmp_path):
    assert_like_the_library(write_transformer(tmp_path, kind, **settings))


def test_every_pooling_with_dense_layers_and_without_the_prompt(tmp_path):
    from sentence_transformers.sentence_transformer import modules

    head = modules.Dense(96, 40), modules.Normalize(), modules.Dense(40, 30, False, None)
    assert_like_the_library(write_model(tmp_path, "bert", list(POOLINGS)[::-1], False, head))


def test_the_settings_of_older_saves(tmp_path):
    folder = write_model(tmp_path, "xlm-roberta")
    old = {"pooling_mode_max_tokens": True, "pooling_mode_cls_token": True}
    old |= {"pooling_mode_mean_tokens": False, "word_embedding_dimension": 16}
    (folder / "1_Pooling" / "config.json").write_text(json.dumps(old))
    (folder / "sentence_bert_config.json").write_text('{"max_seq_length":20,"do_lower_case":true}')
    assert_like_the_library(folder)


def test_the_tokenizers_settings_outrank_its_file(tmp_path):
    rewrite(write_transformer(tmp_path, "bert") / "tokenizer_config.json", do_lower_case=False)
    assert_like_the_library(tmp_path)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("config.json", {"hidden_act": "relu"}),
        ("config.json", {"is_decoder": True}),
        ("tokenizer_config.json", {"truncation_side": "left"}),
        ("config_sentence_transformers.json", {"truncate_dim": 8}),
        ("sentence_bert_config.json", {"processing_kwargs": {"text": {"max_length": 9}}}),
    ],
)
def test_what_is_not_covered_goes_through_the_library(file, change, tmp_path):
    folder = write_model(tmp_path)
    rewrite(folder / file, **change)
    assert_like_the_library(folder, library_encoder.LibraryEncoder)
    with pytest.raises(InputError, match=f"does not cover {next(iter(change))}"):
        Encoder.load(folder)


def test_weights_that_are_not_safetensors_go_through_the_library(tmp_path):
    import torch
    from safetensors.torch import load_file

    weights = write_transformer(tmp_path, "bert") / "model.safetensors"
    torch.save(load_file(weights), tmp_path / "pytorch_model.bin")
    weights.unlink()
    assert_like_the_library(tmp_path, library_encoder.LibraryEncoder)


def test_a_cut_file_of_weights_is_named_as_the_cause(tmp_path):
    weights = write_transformer(tmp_path, "bert") / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"cannot be loaded .*deserializing"):
        embed(TEXTS, str(tmp_path))


@pytest.mark.parametrize("way", ["Flax", "the library", "an object"])
def test_a_prompt_replaces_the_default_one_and_a_prefix_follows_it(way, tmp_path, empty_cache):
    activation = "relu" if way == "the library" else "gelu"
    folder = write_model(tmp_path, include_prompt=False, hidden_act=activation, limit=24)
    model, texts = reference(folder), ["abc", "a" * 12, "a" * 19]
    for how, expected, n_cut in (
        (Encoding(), model.encode(texts, prompt="topic: "), 1),
        (Encoding(prompt="q: "), model.encode(texts, prompt="q: "), 0),
        (Encoding(prefix="query: "), model.encode([f"query: {text}" for text in texts]), 2),
    ):
        found = embed(texts, model if way == "an object" else str(folder), how)
        np.testing.assert_allclose(found[0], expected, atol=2e-5)
        assert found[1] == n_cut


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_the_library_gets_no_float16_and_keeps_rotary_frequencies(precision, tmp_path, monkeypatch):
    import torch

    monkeypatch.setattr(library_encoder, "cpu_has_bfloat16", lambda: True)
    marks = dict.fromkeys(("bos_token_id", "eos_token_id", "cls_token_id", "sep_token_id"), 0)
    model = runner(write_transformer(tmp_path, "modernbert", **marks), precision).model
    frequencies = [x.dtype for name, x in model.named_buffers() if "inv_freq" in name]
    assert {x.dtype for x in model.parameters()} <= {torch.bfloat16, torch.float32}
    assert set(frequencies) == {torch.float32} and next(model.parameters()).dtype == torch.bfloat16
    found, expected = run(tmp_path, TEXTS, precision), reference(tmp_path).encode(TEXTS)
    assert np.vecdot(unit_rows(found), unit_rows(expected)).min() > 0.999


def test_the_librarys_batches_keep_their_order(tmp_path, monkeypatch):
    monkeypatch.setattr(library_encoder, "TEXTS_AT_ONCE", 16)
    folder = write_transformer(tmp_path, "bert", hidden_act="relu")
    texts = [f"Box {n} is " + "very " * (n % 7) + "heavy." for n in range(40)]
    np.testing.assert_allclose(run(folder, texts), reference(folder).encode(texts), atol=2e-5)


def test_the_library_goes_on_with_the_cpu_if_the_gpu_is_full(caplog):
    import torch

    class Crowded(torch.nn.Module):
        def encode(self, texts, device, **_):
            if device != "cpu":
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return [[float(text)] for text in texts]

    encoder = library_encoder.LibraryEncoder(Crowded(), "cuda")
    ((rows, found, _),) = encoder.batches(list("0123456789"), "")
    assert found.ravel().tolist() == rows == list(range(10)) and "out of memory" in caplog.text


def test_the_public_module_has_pytorchs_vectors_and_gradient(tmp_path):
    folder, texts = write_model(tmp_path, "mpnet", limit=40), TEXTS[:2] + TEXTS[4:6]
    model, (encoder, params, tokenize) = reference(folder).eval(), Encoder.load(folder)
    expected = model(model.preprocess(texts, prompt="topic: "))["sentence_embedding"]
    (expected**3).sum().backward()

    def loss(params, tokens):
        found = encoder.apply({"params": params}, tokens)
        return (found**3).sum(), found

    gradient, found = jax.jit(jax.grad(loss, has_aux=True))(params, tokenize(texts, 48))
    np.testing.assert_allclose(found, expected.detach(), atol=2e-5)
    theirs = model[0].auto_model
    for ours, weights in (
        (gradient["words"], theirs.embeddings.word_embeddings.weight),
        (gradient["distances"], theirs.encoder.relative_attention_bias.weight),
        (
            gradient["layers"]["hidden"]["kernel"][0].T,
            theirs.encoder.layer[0].intermediate.dense.weight,
        ),
    ):
        np.testing.assert_allclose(ours, weights.grad, atol=1e-4 * weights.grad.abs().max().item())
    fresh = jax.eval_shape(encoder.init, jax.random.key(0), tokenize(texts))["params"]
    assert jax.tree.map(np.shape, fresh) == jax.tree.map(np.shape, params)
    assert tokenize(texts).shape == (4, 40) and (tokenize([LONG], 9) >= 0).sum() == 9
    with pytest.raises(InputError, match="list of strings"):
        tokenize("one text")
