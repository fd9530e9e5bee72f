"""Writes a text forecaster for wllama and for onnxruntime-web, each in 8 and in 4 bits.

The ONNX graphs use ONNX Runtime's fused attention, norm and quantized products, and score only the
last position.

Usage: export_text_peers.py F32_BUNDLE FOLDER
"""

import json
import sys
from pathlib import Path
from typing import Any, TypeAlias

import gguf
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

Array: TypeAlias = NDArray[Any]
Weights = dict[str, Array]
POSITIONS = 512


def write_gguf(path: Path, header: dict[str, Any], weights: Weights, bits: int) -> None:
    config, tokenizer = header["config"], json.loads(header["task"]["language"]["tokenizer"])
    out = gguf.GGUFWriter(path, "llama")
    out.add_context_length(config["positions"])
    out.add_embedding_length(config["width"])
    out.add_block_count(config["layers"])
    out.add_feed_forward_length(config["hidden"])
    out.add_head_count(config["heads"])
    out.add_head_count_kv(config["kv_heads"])
    out.add_layer_norm_rms_eps(config["norm_eps"])
    out.add_rope_freq_base(config["family"]["llama"]["rope_base"])
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    out.add_tokenizer_model("gpt2")
    out.add_tokenizer_pre("smollm")
    out.add_token_list(tokens)
    out.add_token_types([kinds.CONTROL if token in special else kinds.NORMAL for token in tokens])
    merges = tokenizer["model"]["merges"]
    out.add_token_merges([own if isinstance(own, str) else " ".join(own) for own in merges])
    out.add_eos_token_id(vocabulary[header["task"]["language"]["eos"]])
    out.add_add_bos_token(False)

    def add(name: str, matrix: Array, own_bits: int = bits) -> None:
        if len(matrix) == 1:
            return out.add_tensor(f"{name}.weight", matrix[0])
        kind = gguf.GGMLQuantizationType[f"Q{own_bits}_0"]
        return out.add_tensor(f"{name}.weight", gguf.quantize(matrix, kind), raw_dtype=kind)

    def interleaved(matrix: Array) -> Array:
        """llama.cpp turns neighbouring pairs, and Hugging Face a head's two halves."""
        halves = matrix.reshape(-1, 2, config["width"] // config["heads"] // 2, config["width"])
        return halves.swapaxes(1, 2).reshape(matrix.shape)

    add("token_embd", weights["fields.token"], 8)
    add("output_norm", weights["norm.weight"])
    for layer in range(config["layers"]):
        own = {name: weights[f"blocks.{layer}.{name}.weight"] for name in ("qkv", "up")}
        q, rest = np.split(own["qkv"], [config["width"]])
        (k, v), (gate, up) = np.split(rest, 2), np.split(own["up"], 2)
        parts = {"attn_q": interleaved(q), "attn_k": interleaved(k), "attn_v": v}
        parts |= {"ffn_gate": gate, "ffn_up": up}
        names = {"attn_norm": "attention_norm", "attn_output": "out"}
        for theirs, ours in (names | {"ffn_norm": "feed_norm", "ffn_down": "down"}).items():
            parts[theirs] = weights[f"blocks.{layer}.{ours}.weight"]
        for name, matrix in parts.items():
            add(f"blk.{layer}.{name}", matrix)
    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


class Graph:
    def __init__(self, bits: int) -> None:
        self.bits = bits
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Array) -> str:
        self.constants.append(numpy_helper.from_array(value, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def node(self, kind: str, *inputs: str | Array, more: Any = (), **attributes: Any) -> str:
        names = [own if isinstance(own, str) else self.constant(own) for own in inputs]
        domain, _, kind = kind.rpartition(".")
        outputs = [f"node{len(self.nodes)}", *more]
        self.nodes.append(helper.make_node(kind, names, outputs, domain=domain, **attributes))
        return outputs[0]

    def linear(self, x: str, matrix: Array, bits: int | None = None) -> str:
        if (bits or self.bits) == 8:
            scales = np.abs(matrix).max(1) / 127
            levels = np.round(matrix / scales[:, None]).astype(np.int8).T.copy()
            return self.node("com.microsoft.DynamicQuantizeMatMul", x, levels, scales)
        blocks = matrix.reshape(len(matrix), -1, 32)
        scales = np.take_along_axis(blocks, np.abs(blocks).argmax(2)[..., None], 2) / -8
        codes = np.clip(np.round(blocks / scales) + 8, 0, 15).astype(np.uint8)
        packed = codes[..., ::2] | codes[..., 1::2] << 4
        shape: Any = {"N": len(matrix), "K": matrix.shape[1], "bits": 4, "block_size": 32}
        kind = "com.microsoft.MatMulNBits"
        return self.node(kind, x, packed, scales.ravel(), accuracy_level=4, **shape)


def write_onnx(path: Path, config: dict[str, Any], weights: Weights, bits: int) -> None:
    graph, size = Graph(bits), config["width"] // config["heads"]
    rates = config["family"]["llama"]["rope_base"] ** -(np.arange(0, size, 2) / size)
    angles = np.outer(np.arange(POSITIONS), rates).astype(np.float32)
    turns = [graph.constant(np.cos(angles)), graph.constant(np.sin(angles))]

    def norm(x: str, name: str) -> str:
        gain = weights[f"{name}.weight"][0]
        return graph.node("SimplifiedLayerNormalization", x, gain, epsilon=config["norm_eps"])

    x = graph.node("Gather", weights["fields.token"], "tokens")
    for layer in range(config["layers"]):
        block, caches = f"blocks.{layer}", (2 * layer, 2 * layer + 1)
        qkv = graph.linear(norm(x, f"{block}.attention_norm"), weights[f"{block}.qkv.weight"])
        mixed = graph.node(
            "com.microsoft.GroupQueryAttention",
            *[qkv, "", "", *(f"past{index}" for index in caches), "last", "length", *turns],
            more=[f"present{index}" for index in caches],
            num_heads=config["heads"],
            kv_num_heads=config["kv_heads"],
            do_rotary=1,
        )
        x = graph.node("Add", x, graph.linear(mixed, weights[f"{block}.out.weight"]))
        inner = graph.linear(norm(x, f"{block}.feed_norm"), weights[f"{block}.up.weight"])
        gate = graph.node("Split", inner, more=[f"up{layer}"], axis=-1, num_outputs=2)
        gate = graph.node("com.microsoft.QuickGelu", gate, alpha=1.0)
        inner = graph.node("Mul", gate, f"up{layer}")
        x = graph.node("Add", x, graph.linear(inner, weights[f"{block}.down.weight"]))
    x = norm(graph.node("Gather", x, np.array(-1), axis=1), "norm")
    graph.node("Softmax", graph.linear(x, weights["fields.token"], 8))
    graph.nodes[-1].output[0] = "probabilities"

    def tensor(name: str, kind: int, *shape: int | str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, kind, shape)

    def caches_of(name: str) -> list[onnx.ValueInfoProto]:
        shape = ("samples", config["kv_heads"], name, size)
        count = 2 * config["layers"]
        return [tensor(f"{name}{index}", TensorProto.FLOAT, *shape) for index in range(count)]

    inputs = [tensor("tokens", TensorProto.INT64, "samples", "new"), *caches_of("past")]
    inputs += [tensor("last", TensorProto.INT32, "samples"), tensor("length", TensorProto.INT32, 1)]
    outputs = [tensor("probabilities", TensorProto.FLOAT, "samples", "all"), *caches_of("present")]
    whole = helper.make_graph(graph.nodes, "text", inputs, outputs, graph.constants)
    sets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    onnx.save(helper.make_model(whole, opset_imports=sets, ir_version=10), path)


def main(bundle: str, folder: str) -> None:
    with safe_open(bundle, "numpy") as file:
        header = json.loads(json.loads(file.metadata()["wardcast"])["header"])
        weights = {name: file.get_tensor(name) for name in file.keys()}
    for bits in (8, 4):
        write_gguf(Path(folder, f"text-{bits}.gguf"), header, weights, bits)
        write_onnx(Path(folder, f"text-{bits}.onnx"), header["config"], weights, bits)
    Path(folder, "tokenizer.json").write_text(header["task"]["language"]["tokenizer"])


if __name__ == "__main__":
    main(*sys.argv[1:])
