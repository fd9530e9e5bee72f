"""Writes the decoder's fixtures: small seeded Hugging Face models, with their logits."""

import json
from pathlib import Path

import torch
from hugging_face import Config, build, pieces
from safetensors.torch import save_file

FOLDER = Path(__file__).parent.parent / "crates/decoder/tests/fixtures"
TOKENS = 29

GPT2: Config = {
    "family": "gpt2",
    "layers": 2,
    "width": 24,
    "heads": 4,
    "kv_heads": 4,
    "hidden": 44,
    "positions": 48,
    "norm_eps": 1e-5,
    "fields": [{"name": "token", "size": TOKENS}],
    "outputs": [{"name": "token", "size": TOKENS, "readout": {"tied": 0}}],
}
LLAMA = GPT2 | {
    "family": {"llama": {"rope_base": 10000.0}},
    "kv_heads": 2,
    "outputs": [{"name": "token", "size": TOKENS, "readout": "own"}],
}


def write(name: str, config: Config) -> None:
    torch.manual_seed(0)
    model = build(config, "eager")
    tokens = torch.randint(TOKENS, (1, 41))
    with torch.no_grad():
        # Large weights, gains and biases, so that no mistake hides in a near-zero term.
        for parameter in model.parameters():
            parameter.add_(0.25 * torch.randn_like(parameter))
        output = model(tokens, output_attentions=True)
    tensors = {name: torch.cat(views).contiguous() for name, views in pieces(model).items()}
    tensors |= {"tokens": tokens.float(), "logits": output.logits[0]}
    tensors["attention"] = torch.cat([layer[0, :, -1] for layer in output.attentions])
    save_file(tensors, FOLDER / f"{name}.safetensors", {"config": json.dumps(config)})


if __name__ == "__main__":
    write("gpt2", GPT2)
    write("llama", LLAMA)
