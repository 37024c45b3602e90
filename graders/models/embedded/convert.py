"""Turn a T5 checkpoint into an int8 CTranslate2 model with NumPy alone, one matrix at a time."""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import Activation, TransformerSpec
from numpy.typing import NDArray
from safetensors import safe_open
from tokenizers import Tokenizer
from tqdm.auto import tqdm

_ACTIVATIONS = {"relu": Activation.RELU, "gated-gelu": Activation.GELUTanh}


def convert(source: Path, target: Path) -> None:
    """Write the model in `source` to the empty folder `target`, with its tokenizer."""
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    feed_forward = config.get("feed_forward_proj", "relu")
    layers = (config["num_layers"], config.get("num_decoder_layers") or config["num_layers"])
    spec = TransformerSpec.from_config(
        layers,
        config["num_heads"],
        pre_norm=True,
        activation=_ACTIVATIONS[feed_forward],
        ffn_glu=feed_forward.startswith("gated"),
        relative_attention_bias=True,
        rms_norm=True,
    )
    weights = _Checkpoint(source)
    distance = np.int32(config.get("relative_attention_max_distance", 128))
    with tqdm(total=sum(layers), desc="Converting to int8", unit="layer", leave=False, disable=None) as bar:
        for name, stack in (("encoder", spec.encoder), ("decoder", spec.decoder)):
            stack.scale_embeddings = False
            stack.layer_norm.gamma = weights[f"{name}.final_layer_norm"]
            # T5 learns one position bias for each stack, and stores it in the first layer.
            bias = weights[f"{name}.block.0.layer.0.SelfAttention.relative_attention_bias"]
            for index, layer in enumerate(stack.layer):
                layer.self_attention.relative_attention_bias = bias
                layer.self_attention.relative_attention_max_distance = distance
                _fill_layer(layer, weights, f"{name}.block.{index}.layer")
                bar.update()

    _quantize(spec.encoder.embeddings[0], weights["shared"])
    _quantize(spec.decoder.embeddings, weights["shared"])
    _quantize(spec.decoder.projection, weights["lm_head" if "lm_head" in weights else "shared"])
    if config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True)):
        spec.decoder.scale_outputs = config["d_model"] ** -0.5

    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json")).compile()
    # The embedding matrix is padded with rows that stand for no token.
    vocabulary = [tokenizer.id_to_token(row) or f"<unused_{row}>" for row in range(config["vocab_size"])]
    spec.register_source_vocabulary(vocabulary)
    spec.register_target_vocabulary(vocabulary)
    spec.config.bos_token = spec.config.decoder_start_token = "<pad>"
    spec.validate()
    spec.save(str(target))
    shutil.copyfile(source / "tokenizer.json", target / "tokenizer.json")


class _Checkpoint:
    """The weights in a folder's safetensors files, by the name of their module."""

    def __init__(self, folder: Path) -> None:
        self._files: dict[str, Path] = {}
        for path in sorted(folder.glob("*.safetensors")):
            with safe_open(path, "numpy") as file:
                self._files |= dict.fromkeys(file.keys(), path)

    def __contains__(self, module: str) -> bool:
        return f"{module}.weight" in self._files

    def __getitem__(self, module: str) -> NDArray[np.float32]:
        # Opened anew each time: a mapping that stayed open would keep all that was read in memory.
        with safe_open(self._files[f"{module}.weight"], "numpy") as file:
            return np.asarray(file.get_tensor(f"{module}.weight"), dtype=np.float32)


def _fill_layer(layer: Any, weights: _Checkpoint, prefix: str) -> None:
    # CTranslate2 fuses the projections that read the same input.
    attentions = [(layer.self_attention, "SelfAttention", ["qkv", "o"])]
    if hasattr(layer, "attention"):
        attentions.append((layer.attention, "EncDecAttention", ["q", "kv", "o"]))
    for index, (attention, module, groups) in enumerate(attentions):
        attention.queries_scale = 1.0
        attention.layer_norm.gamma = weights[f"{prefix}.{index}.layer_norm"]
        for linear, group in zip(attention.linear, groups, strict=True):
            _quantize(linear, np.vstack([weights[f"{prefix}.{index}.{module}.{part}"] for part in group]))

    prefix = f"{prefix}.{len(attentions)}"
    layer.ffn.layer_norm.gamma = weights[f"{prefix}.layer_norm"]
    gated = hasattr(layer.ffn, "linear_0_noact")
    inputs = {"linear_0": "wi_0", "linear_0_noact": "wi_1"} if gated else {"linear_0": "wi"}
    for linear, module in {**inputs, "linear_1": "wo"}.items():
        _quantize(getattr(layer.ffn, linear), weights[f"{prefix}.DenseReluDense.{module}"])


def _quantize(linear: Any, matrix: NDArray[np.float32]) -> None:
    """Store a matrix as int8 with a scale for each row, as CTranslate2's own converter does."""
    largest = np.abs(matrix).max(axis=1)
    linear.weight_scale = (127 / np.where(largest > 1e-30, largest, 127)).astype(np.float32)
    linear.weight = np.rint(matrix * linear.weight_scale[:, None]).astype(np.int8)
