"""A model's own files, read as the fields of an `Encoder`, its parameters and its tokenizer."""

import functools
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from rltm_jax.embedding.identity import folder_of, loading
from rltm_jax.embedding.tokenizer import Tokenizer
from rltm_jax.errors import InputError

PARTS = ("query", "key", "value", "attention_out", "attention_norm", "hidden", "out", "out_norm")
_BERT = (
    "encoder.layer",
    "attention.self.query attention.self.key attention.self.value attention.output.dense "
    "attention.output.LayerNorm intermediate.dense output.dense output.LayerNorm",
)
NAMES = {  # by architecture: where its layers are, and what it calls the PARTS of one
    "bert": _BERT,
    "roberta": _BERT,
    "xlm-roberta": _BERT,
    "mpnet": (
        "encoder.layer",
        "attention.attn.q attention.attn.k attention.attn.v attention.attn.o "
        "attention.LayerNorm intermediate.dense output.dense output.LayerNorm",
    ),
    "distilbert": (
        "transformer.layer",
        "attention.q_lin attention.k_lin attention.v_lin attention.out_lin "
        "sa_layer_norm ffn.lin1 ffn.lin2 output_layer_norm",
    ),
}
# Settings that change the vectors, and the one value of each that `Encoder` covers.
COVERED: dict[str, dict[str, Any]] = {
    "config.json": {
        "hidden_act": "gelu",
        "activation": "gelu",
        "position_embedding_type": "absolute",
        "relative_attention_num_buckets": 32,
        "is_decoder": False,
        "auto_map": None,
        "quantization_config": None,
    },
    "tokenizer_config.json": {"truncation_side": "right", "padding_side": "right"},
    "config_sentence_transformers.json": {
        "model_type": "SentenceTransformer",
        "truncate_dim": None,
    },
}
# In a module's own file, any setting but these is not covered either.
READ = (
    *("max_seq_length", "do_lower_case", "unpad_inputs", "include_prompt", "embedding_dimension"),
    *("word_embedding_dimension", "in_features", "out_features", "bias", "activation_function"),
)
OF_TRANSFORMER = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
OF_HEAD = {"module_input_name": "sentence_embedding", "module_output_name": "sentence_embedding"}
POOLINGS = {  # and what older saves call them
    "cls": "cls_token",
    "max": "max_tokens",
    "mean": "mean_tokens",
    "mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "weightedmean": "weightedmean_tokens",
    "lasttoken": "lasttoken",
}
SIZES = {  # and what BERT and DistilBERT call them
    "vocab_size": ("vocab_size", "vocab_size"),
    "width": ("hidden_size", "dim"),
    "n_layers": ("num_hidden_layers", "n_layers"),
    "n_heads": ("num_attention_heads", "n_heads"),
    "hidden_size": ("intermediate_size", "hidden_dim"),
    "n_positions": ("max_position_embeddings", "max_position_embeddings"),
}


class NotCovered(InputError):
    """`Encoder` would not give this model's vectors."""


class Pretrained:
    """It reads the settings at once, and raises NotCovered. The large files wait until asked."""

    def __init__(self, name: str, version: str) -> None:
        self.name = name
        self._root = folder_of(name, version)
        modules = self._json("modules.json") or [{"type": "Transformer", "path": ""}]
        kinds = [module["type"].rpartition(".")[2] for module in modules]
        is_usual = all(x["type"].startswith(("sentence_trans", "Trans")) for x in modules)
        is_plain = not (self._root / "modules.json").is_file()
        is_usual &= is_plain or kinds[:2] == ["Transformer", "Pooling"]
        self._require(is_usual and set(kinds[2:]) <= {"Dense", "Normalize"}, f"modules {kinds}")
        self._folders = [f"{module['path']}/".lstrip("/") for module in modules]
        first = self._folders[0]

        config = self._json(f"{first}config.json")
        self._kind = config.get("model_type")
        self._require(self._kind in NAMES, f"the architecture {self._kind}")
        has_sizes = all(keys[self._kind == "distilbert"] in config for keys in SIZES.values())
        self._require(has_sizes, "a config that leaves sizes to their defaults")
        self._tokenizer_file = self._needed(f"{first}tokenizer.json")
        self._tokenizer_settings = self._json(f"{first}tokenizer_config.json")
        self._own = self._module(f"{first}sentence_bert_config.json", OF_TRANSFORMER)

        shared, pooling = {}, {}
        if not is_plain:
            shared = self._json("config_sentence_transformers.json")
            self._needed(f"{self._folders[1]}config.json")
            pooling = self._module(f"{self._folders[1]}config.json", {})
        self.default_prompt = shared.get("prompts", {}).get(shared.get("default_prompt_name")) or ""
        self._pools_prompt = pooling.get("include_prompt", True)
        head = tuple(map(self._head_step, kinds[2:], self._folders[2:]))
        modes = _pooling_modes(pooling)
        self._require(set(modes) <= set(POOLINGS), f"the pooling {modes}")
        self._fields = _transformer_fields(config)
        self._fields.update(pooling=modes, head=head)
        self._weights_file = self._needed(f"{first}model.safetensors")

        room = self._fields["n_positions"]
        if self._fields["padding_id"] is not None:
            room -= self._fields["padding_id"] + 1
        stated = self._own.get("max_seq_length") or self._tokenizer_settings.get("model_max_length")
        self.limit = int(min(stated or room, room))

    def fields(self, prompt: str) -> dict[str, Any]:
        skipped = 0 if self._pools_prompt else self.tokenizer.count_prompt(prompt)
        return self._fields | {"skipped": skipped}

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        lower = bool(self._own.get("do_lower_case"))
        with loading(self.name):
            return Tokenizer(self._tokenizer_file, self._tokenizer_settings, self.limit, lower)

    def read_params(self) -> dict[str, Any]:
        with loading(self.name):
            params = _transformer_params(_tensors(self._weights_file), self._kind, self._fields)
            for number, step in enumerate(self._fields["head"]):
                if step != "Normalize":
                    dense = _tensors(self._needed(f"{self._folders[2 + number]}model.safetensors"))
                    kernel = dense["linear.weight"].T
                    bias = dense.get("linear.bias", np.zeros_like(kernel[0]))
                    params[f"head_{number}"] = {"kernel": kernel, "bias": bias}
        return params

    def _head_step(self, kind: str, folder: str) -> str | tuple[int, str]:
        if kind == "Normalize":
            return kind
        settings = self._module(f"{folder}config.json", OF_HEAD)
        self._needed(f"{folder}model.safetensors")
        activation = settings.get("activation_function", "Tanh").rpartition(".")[2]
        self._require(activation in ("Tanh", "Identity"), f"the activation {activation}")
        return settings["out_features"], activation

    def _json(self, path: str) -> Any:
        file = self._root / path
        settings = json.loads(file.read_text("utf-8")) if file.is_file() else {}
        if not path.endswith("/config.json") or path == f"{self._folders[0]}config.json":
            for key, usual in COVERED.get(Path(path).name, {}).items():
                self._require(settings.get(key, usual) == usual, f"{key}={settings.get(key)}")
        return settings

    def _module(self, path: str, usual: Mapping[str, Any]) -> dict[str, Any]:
        settings = self._json(path)
        for key, value in settings.items():
            is_read = key in READ or key.startswith("pooling_mode")
            self._require(is_read or not value or value == usual.get(key), f"{key}={value}")
        return settings

    def _needed(self, path: str) -> Path:
        self._require((self._root / path).is_file(), f"a model without {path}")
        return self._root / path

    def _require(self, holds: bool, what: str) -> None:
        if not holds:
            raise NotCovered(f"Encoder cannot run {self.name!r}: it does not cover {what}.")


def _transformer_fields(config: Mapping[str, Any]) -> dict[str, Any]:
    kind = config["model_type"]
    padding_id = config.get("pad_token_id", 1) if "roberta" in kind else None
    return {field: config[keys[kind == "distilbert"]] for field, keys in SIZES.items()} | {
        "epsilon": config.get("layer_norm_eps", 1e-12),
        "padding_id": 1 if kind == "mpnet" else padding_id,
        "relative_bias": kind == "mpnet",
    }


def _pooling_modes(settings: Mapping[str, Any]) -> tuple[str, ...]:
    old = [mode for mode, key in POOLINGS.items() if settings.get(f"pooling_mode_{key}")]
    modes = settings.get("pooling_mode") or old or "mean"
    return (modes,) if isinstance(modes, str) else tuple(modes)


def _tensors(path: Path) -> dict[str, np.ndarray]:
    """Without the prefix that a model with a task's head gives its names."""
    from safetensors.numpy import load_file

    def plain(name: str) -> str:
        first, _, rest = name.partition(".")
        name = rest if first in NAMES else name
        return name.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias")

    return {plain(name): x.astype(np.float32, copy=False) for name, x in load_file(path).items()}


def _transformer_params(
    tensors: Mapping[str, np.ndarray], kind: str, fields: Mapping[str, Any]
) -> dict[str, Any]:
    root = NAMES[kind][0]
    names = dict(zip(PARTS, NAMES[kind][1].split(), strict=True))

    def stacked(leaf: str, *parts: str) -> np.ndarray:
        prefixes = [f"{root}.{number}" for number in range(fields["n_layers"])]
        found = [tensors[f"{prefix}.{names[x]}.{leaf}"] for prefix in prefixes for x in parts]
        joined = np.concatenate(found).reshape(fields["n_layers"], -1, *found[0].shape[1:])
        return joined.swapaxes(1, -1)  # PyTorch keeps a kernel as [out, in]

    groups = {"query_key_value": PARTS[:3]} | {part: (part,) for part in PARTS[3:]}
    norm = {"scale": "weight", "bias": "bias"}
    params = {
        "words": tensors["embeddings.word_embeddings.weight"],
        "positions": tensors["embeddings.position_embeddings.weight"],
        "norm": {ours: tensors[f"embeddings.LayerNorm.{leaf}"] for ours, leaf in norm.items()},
        "layers": {
            group: {
                "scale" if group.endswith("norm") else "kernel": stacked("weight", *parts),
                "bias": stacked("bias", *parts),
            }
            for group, parts in groups.items()
        },
    }
    if NAMES[kind] is _BERT:  # every token of a single text is of the first type
        first_type = tensors["embeddings.token_type_embeddings.weight"][0]
        params["positions"] = first_type + params["positions"]
    if fields["relative_bias"]:
        params["distances"] = tensors["encoder.relative_attention_bias.weight"]
    return params
