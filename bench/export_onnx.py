"""Exports a GPT-2 bundle for onnxruntime-web, in f32 and in int8.

`usual` is Hugging Face's model with its cache as inputs and outputs, so that every sample carries
a copy of the prompt. `shared` is a decode step rewritten to hold the prompt once. Both score only
the last position and end in a softmax, which spares the peer all avoidable work.

Usage: export_onnx.py WEIGHTS FOLDER
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from hugging_face import load
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor
from transformers import DynamicCache


class Usual(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, tokens: Tensor, positions: Tensor, mask: Tensor, *past: Tensor) -> Any:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        output = self.model(
            tokens,
            position_ids=positions,
            attention_mask=mask,
            past_key_values=cache,
            logits_to_keep=1,
        )
        present = [part for layer in cache.layers for part in (layer.keys, layer.values)]
        return output.logits[:, 0].softmax(-1), *present


class Shared(Usual):
    def forward(self, tokens: Tensor, positions: Tensor, *caches: Tensor) -> Any:
        """`caches` are the prompt's keys and values, and then each sample's own."""
        body, heads = self.model.transformer, self.model.config.n_head
        size, half = self.model.config.n_embd // heads, len(caches) // 2
        x, present = body.wte(tokens[:, 0]) + body.wpe(positions[0]), []
        for index, block in zip(range(0, half, 2), body.h, strict=True):
            q, k, v = block.attn.c_attn(block.ln_1(x)).view(-1, 3, heads, 1, size).unbind(1)
            q = q * size**-0.5
            keys = torch.cat([caches[half + index], k], 2)
            values = torch.cat([caches[half + index + 1], v], 2)
            present += [keys, values]
            prompt_keys, prompt_values = caches[index][0], caches[index + 1][0]
            on_prompt = q[:, :, 0].transpose(0, 1) @ prompt_keys.transpose(1, 2)
            on_own = (q @ keys.transpose(2, 3))[:, :, 0].transpose(0, 1)
            weights = torch.cat([on_prompt, on_own], 2).softmax(2)
            length = prompt_keys.shape[1]
            mixed = (weights[:, :, :length] @ prompt_values).transpose(0, 1)
            mixed = mixed + (weights[:, :, length:].transpose(0, 1)[:, :, None] @ values)[:, :, 0]
            x = x + block.attn.c_proj(mixed.flatten(1))
            x = x + block.mlp(block.ln_2(x))
        return self.model.lm_head(body.ln_f(x)).softmax(-1), *present


def export(module: Usual, inputs: dict[str, Tensor], expected: Tensor, stem: Path) -> None:
    axes = {"tokens": {0: "samples", 1: "new"}, "positions": {1: "new"}}
    axes["mask"] = {2: "new", 3: "all"}
    past = [name for name in inputs if name.startswith("past")]
    axes |= {name: {0: "samples", 2: "past"} for name in past}
    axes |= {name: {2: "prompt"} for name in inputs if name.startswith("prompt")}
    f32, int8 = (f"{stem}-{precision}.onnx" for precision in ("f32", "int8"))
    torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        f32,
        input_names=list(inputs),
        output_names=["probabilities", *(name.replace("past", "present") for name in past)],
        dynamic_axes={name: axes[name] for name in inputs},
        opset_version=20,
        dynamo=False,
    )
    quantize_dynamic(f32, int8, weight_type=QuantType.QInt8, per_channel=True)
    feeds = {name: value.numpy() for name, value in inputs.items()}
    # Without VNNI, onnxruntime's usual int8 product saturates. This is its exact one.
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    for path, tolerance in ((f32, 1e-4), (int8, 0.2)):
        actual = onnxruntime.InferenceSession(path, options).run(["probabilities"], feeds)[0]
        np.testing.assert_allclose(actual, expected, rtol=tolerance)


@torch.no_grad()
def main(weights: str, folder: str) -> None:
    model = load(Path(weights), "eager")
    for block in model.transformer.h:
        block.mlp.act = torch.nn.GELU(approximate="tanh")
    # An untied copy lets the output layer be quantized too.
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight * (1 + 1e-6))
    tokens = torch.cat([torch.arange(5).repeat(3, 1), torch.arange(9).view(3, 3)], 1)
    expected = model(tokens).logits[:, -1].softmax(-1)
    layers = model(tokens[:, :-1]).past_key_values.layers
    cache = list(enumerate(part for layer in layers for part in (layer.keys, layer.values)))

    def step(new: int) -> dict[str, Tensor]:
        return {"tokens": tokens[:, -new:], "positions": torch.arange(8 - new, 8)[None]}

    usual = step(2) | {"mask": torch.full((1, 1, 2, 8), -1e9).triu(7)}
    usual |= {f"past{index}": part[:, :, :6] for index, part in cache}
    export(Usual(model), usual, expected, Path(folder, "usual"))
    shared = step(1) | {f"prompt{index}": part[:1, :, :5] for index, part in cache}
    shared |= {f"past{index}": part[:, :, 5:] for index, part in cache}
    export(Shared(model), shared, expected, Path(folder, "shared"))


if __name__ == "__main__":
    main(*sys.argv[1:])
