"""Convert a SmolLM model from Hugging Face to a GGUF file, without torch."""

import json
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download

FILES = ["config.json", "tokenizer.json", "chat_template.jinja", "*.safetensors"]
PRE_TOKENIZERS = {"llama": "smollm", "smollm3": "smaug-bpe"}


def convert(repository, path, quantization, template=None):
    """Without `template`, the file gets the chat template that the model comes with."""
    source = Path(snapshot_download(repository, allow_patterns=FILES))
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(path, config["model_type"])
    writer.add_name(repository.partition("/")[2])
    writer.add_chat_template((template or source / "chat_template.jinja").read_text("utf-8"))
    _add_architecture(writer, config)
    _add_tokenizer(writer, config, json.loads((source / "tokenizer.json").read_bytes()))
    for file in sorted(source.glob("*.safetensors")):
        _add_weights(writer, config, file, quantization)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path(path)


def _add_architecture(writer, config):
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer, config, tokenizer):
    added, merges = tokenizer["added_tokens"], tokenizer["model"]["merges"]
    ids = tokenizer["model"]["vocab"] | {token["content"]: token["id"] for token in added}
    tokens, types = sorted(ids, key=ids.get), gguf.TokenType
    kinds = {x["content"]: types.CONTROL if x["special"] else types.USER_DEFINED for x in added}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(PRE_TOKENIZERS[config["model_type"]])
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, types.NORMAL) for token in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_weights(writer, config, safetensors, quantization):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {
        "q_proj": config["num_attention_heads"],
        "k_proj": config["num_key_value_heads"],
    }
    for name, data in _read_tensors(safetensors):
        if heads := rotary_heads.get(name.split(".")[-2]):
            # Hugging Face stores each head's rotary halves apart; llama.cpp interleaves them.
            data = data.reshape(heads, 2, -1, data.shape[1]).swapaxes(1, 2).reshape(data.shape)
        gguf_name = names.get_name(name, try_suffixes=(".weight",))
        if data.ndim == 1:
            writer.add_tensor(gguf_name, data)
        else:
            kind = gguf.GGMLQuantizationType["Q8_0" if "embed" in name else quantization]
            writer.add_tensor(gguf_name, gguf.quantize(data, kind), raw_dtype=kind)


def _read_tensors(path):
    """Yield (name, float32 array). Parsed here because numpy has no bfloat16."""
    raw = np.memmap(path, np.uint8, "r")
    start = 8 + int.from_bytes(raw[:8].tobytes(), "little")
    header = json.loads(raw[8:start].tobytes())
    header.pop("__metadata__", None)
    for name, meta in header.items():
        assert meta["dtype"] == "BF16", meta
        low, high = meta["data_offsets"]
        bits = np.asarray(raw[start + low : start + high]).view(np.uint16).astype(np.uint32) << 16
        yield name, bits.view(np.float32).reshape(meta["shape"])
