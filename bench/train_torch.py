"""Times PyTorch on the step that `wardcast measure training` times, and prints the same JSON.

The model is written out with PyTorch's fused operations, so this needs no other package.

Usage: train_torch.py WEIGHTS DEVICE SIZE
"""

import json
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

LORA_RANK, LORA_ALPHA = 16, 32


def read_bundle(path: str, device: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    data = bytearray(Path(path).read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    entries = json.loads(data[8:start])
    header = json.loads(json.loads(entries.pop("__metadata__")["wardcast"])["header"])
    weights = {}
    for name, entry in entries.items():
        first, last = (start + offset for offset in entry["data_offsets"])
        values = torch.frombuffer(data[first:last], dtype=torch.float32).view(entry["shape"])
        weights[name] = values.squeeze(0).to(device, copy=True).requires_grad_()
    return header["config"], weights


def logits(config: dict[str, Any], weights: dict[str, Tensor], tokens: Tensor, again: bool) -> Any:
    gpt2, (batch, length) = config["family"] == "gpt2", tokens.shape
    shape, size = [config["width"]], config["width"] // config["heads"]

    def linear(x: Tensor, name: str) -> Tensor:
        y = functional.linear(x, weights[f"{name}.weight"], weights.get(f"{name}.bias"))
        if f"{name}.weight.a" not in weights:
            return y
        narrow = functional.linear(x, weights[f"{name}.weight.a"]) * (LORA_ALPHA / LORA_RANK)
        return y + functional.linear(narrow, weights[f"{name}.weight.b"])

    def norm(x: Tensor, name: str) -> Tensor:
        gain, eps = weights[f"{name}.weight"], config["norm_eps"]
        if gpt2:
            return functional.layer_norm(x, shape, gain, weights[f"{name}.bias"], eps)
        return functional.rms_norm(x, shape, gain, eps)

    rates = 1e4 ** -(torch.arange(0, size, 2, device=tokens.device) / size)
    angles = torch.arange(length, device=tokens.device)[:, None] * rates
    cos, sin = angles.cos(), angles.sin()

    def rotate(x: Tensor) -> Tensor:
        a, b = x.chunk(2, -1)
        return x if gpt2 else torch.cat([a * cos - b * sin, b * cos + a * sin], -1)

    def through(x: Tensor, block: str) -> Tensor:
        qkv = linear(norm(x, f"{block}.attention_norm"), f"{block}.qkv")
        heads = qkv.view(batch, length, -1, size).transpose(1, 2)
        q, k, v = heads.split([config["heads"], config["kv_heads"], config["kv_heads"]], 1)
        q, k, grouped = rotate(q).to(v.dtype), rotate(k).to(v.dtype), q.shape != k.shape
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=grouped)
        x = x + linear(mixed.transpose(1, 2).flatten(2), f"{block}.out")
        inner = linear(norm(x, f"{block}.feed_norm"), f"{block}.up")
        if gpt2:
            inner = functional.gelu(inner, approximate="tanh")
        else:
            gate, up = inner.chunk(2, -1)
            inner = functional.silu(gate) * up
        return x + linear(inner, f"{block}.down")

    x = functional.embedding(tokens, weights["fields.token"])
    if gpt2:
        x = x + weights["positions"][:length]
    for block in (f"blocks.{layer}" for layer in range(config["layers"])):
        x = checkpoint(through, x, block, use_reentrant=False) if again else through(x, block)
    return functional.linear(norm(x, "norm"), weights["fields.token"])


def add_adapter(weights: dict[str, Tensor], narrow: bool) -> None:
    """Freezes every weight, and gives each block's matrices their two factors."""
    for name, weight in list(weights.items()):
        weights[name] = weight.detach()
        if name.startswith("blocks.") and weight.dim() == 2:
            a = 0.02 * torch.randn(LORA_RANK, weight.shape[1], device=weight.device)
            weights[f"{name}.a"] = a.requires_grad_()
            weights[f"{name}.b"] = weight.new_zeros(len(weight), LORA_RANK).requires_grad_()
            weights[name] = weight.detach().bfloat16() if narrow else weight.detach()


def main(path: str, device: str, size: str) -> None:
    torch.set_float32_matmul_precision("high" if device == "cuda" else "highest")
    config, weights = read_bundle(path, device)
    is_large = size.startswith("smollm2")
    # On a GPU both sides multiply in bf16 and recompute each block.
    narrow = is_large and device == "cuda"
    if size.endswith("lora"):
        add_adapter(weights, narrow)
    learning = [weight for weight in weights.values() if weight.requires_grad]
    optimizer = torch.optim.AdamW(learning, lr=5e-4, fused=True)
    shape = (4, 257) if is_large else (8, 513)
    tokens = torch.randint(config["fields"][0]["size"], shape, device=device)
    times = []
    for _ in range(1 + 5):
        start = time.perf_counter()
        with torch.autocast(device, torch.bfloat16, enabled=narrow):
            scores = logits(config, weights, tokens[:, :-1], narrow).flatten(0, 1)
            loss = functional.cross_entropy(scores, tokens[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()
        times.append(time.perf_counter() - start)
    name = torch.cuda.get_device_name() if device == "cuda" else "CPU"
    print(json.dumps({"device": name, "milliseconds": 1e3 * statistics.median(times[1:])}))


if __name__ == "__main__":
    main(*sys.argv[1:])
