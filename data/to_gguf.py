"""Convert a SmolLM2 chat model to a quantised GGUF file for llama.cpp, without PyTorch.

pip install gguf ml_dtypes safetensors huggingface_hub
python data/to_gguf.py HuggingFaceTB/SmolLM2-360M-Instruct SmolLM2-360M-Instruct.gguf Q4_0
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that the weights are stored in)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def read_json(repository, name):
    return json.loads(Path(hf_hub_download(repository, name)).read_text(encoding="utf-8"))


def add_shape(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def add_tokenizer(writer, repository, config):
    tokenizer = read_json(repository, "tokenizer.json")
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read_json(repository, "tokenizer_config.json")["chat_template"])


def interleave_rotary_pairs(weights, heads):
    """Hugging Face keeps the two halves of each rotary pair apart; llama.cpp wants them adjacent."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer, repository, config, quantisation):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, stored in load_file(hf_hub_download(repository, "model.safetensors")).items():
        weights = stored.astype(np.float32)
        if name.endswith("q_proj.weight"):
            weights = interleave_rotary_pairs(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave_rotary_pairs(weights, config["num_key_value_heads"])
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if weights.ndim == 1:
            writer.add_tensor(new_name, weights)
        else:
            # The embeddings double as the output layer, where lost precision costs most.
            kind = gguf.GGMLQuantizationType["Q8_0" if "embed_tokens" in name else quantisation]
            writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)


def convert(repository, path, quantisation):
    config = read_json(repository, "config.json")
    writer = gguf.GGUFWriter(path, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, repository, config)
    add_weights(writer, repository, config, quantisation)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
