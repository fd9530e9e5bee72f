"""Hugging Face's GPT-2 and Llama, under Wardcast's configuration and weight names."""

import json
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from safetensors import safe_open

Config = dict[str, Any]

GPT2_PARTS = {
    "attention_norm": ["ln_1"],
    "qkv": ["attn.c_attn"],
    "out": ["attn.c_proj"],
    "feed_norm": ["ln_2"],
    "up": ["mlp.c_fc"],
    "down": ["mlp.c_proj"],
}
LLAMA_PARTS = {
    "attention_norm": ["input_layernorm"],
    "qkv": ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj"],
    "out": ["self_attn.o_proj"],
    "feed_norm": ["post_attention_layernorm"],
    "up": ["mlp.gate_proj", "mlp.up_proj"],
    "down": ["mlp.down_proj"],
}


def build(config: Config, attention: str) -> Any:
    """A model of this shape, with no dropout."""
    settings = {
        "vocab_size": config["fields"][0]["size"],
        "hidden_size": config["width"],
        "num_hidden_layers": config["layers"],
        "num_attention_heads": config["heads"],
        "max_position_embeddings": config["positions"],
        "tie_word_embeddings": config["outputs"][0]["readout"] != "own",
        "bos_token_id": 0,
        "eos_token_id": 0,
    }
    if config["family"] == "gpt2":
        settings |= {"n_inner": config["hidden"], "layer_norm_epsilon": config["norm_eps"]}
        settings |= {"resid_pdrop": 0, "embd_pdrop": 0, "attn_pdrop": 0}
        theirs = hf.AutoConfig.for_model("gpt2", **settings)
    else:
        settings |= {"intermediate_size": config["hidden"], "rms_norm_eps": config["norm_eps"]}
        settings |= {"num_key_value_heads": config["kv_heads"]}
        theirs = hf.AutoConfig.for_model("llama", **settings)
    return hf.AutoModelForCausalLM.from_config(theirs, attn_implementation=attention).eval()


def pieces(model: Any) -> dict[str, list[torch.Tensor]]:
    """For each of Wardcast's weights, views of the model's matrices that stack up to it."""
    gpt2, state = model.config.model_type == "gpt2", model.state_dict()
    layers, parts = ("transformer.h", GPT2_PARTS) if gpt2 else ("model.layers", LLAMA_PARTS)
    modules = {"norm": ["transformer.ln_f" if gpt2 else "model.norm"]}
    for layer in range(model.config.num_hidden_layers):
        for ours, theirs in parts.items():
            modules[f"blocks.{layer}.{ours}"] = [f"{layers}.{layer}.{name}" for name in theirs]

    def view(name: str) -> torch.Tensor:
        # GPT-2 stores its matrices as [inputs, outputs].
        return torch.atleast_2d(state[name].t() if gpt2 else state[name])

    views = {
        f"{ours}.{kind}": [view(f"{name}.{kind}") for name in theirs]
        for ours, theirs in modules.items()
        for kind in (["weight", "bias"] if gpt2 else ["weight"])
    }
    views["fields.token"] = [model.get_input_embeddings().weight.data]
    if gpt2:
        views["positions"] = [state["transformer.wpe.weight"]]
    if not model.config.tie_word_embeddings:
        views["outputs.token"] = [state["lm_head.weight"]]
    return views


def load(bundle: Path, attention: str) -> Any:
    """The model in an f32 bundle."""
    with safe_open(bundle, "pt") as file:
        header = json.loads(json.loads(file.metadata()["wardcast"])["header"])
        model = build(header["config"], attention)
        for name, views in pieces(model).items():
            values = file.get_tensor(name).split([len(view) for view in views])
            for view, value in zip(views, values, strict=True):
                view.copy_(value)
    return model
