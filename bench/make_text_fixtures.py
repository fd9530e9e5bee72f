"""Writes the text forecaster's fixtures: two tiny checkpoints, and what Hugging Face makes of them.

Usage, from the repository's root: make_text_fixtures.py WARDCAST
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import tokenizers as tk
import torch
import transformers as hf
from hugging_face import LLAMA_PARTS
from safetensors.torch import save_file
from train_trl import trainer

FOLDER = Path("crates/text/tests/fixtures")
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = (
    "First visit: ADAS11=9.7, CDR-SB=2.5, MMSE=28, APOE4 alleles=0, Baseline visit, Cognitive "
    "status=mild cognitive impairment.\n6 months later: status=normal dementia.\nBaseline: age 76, "
    'male female.\nLast values: MMSE=130.\n{"MMSE":[6,12,18,24],"CDR-SB":[6,12],"ADAS11":[24]}\n'
    "Forecast these, in months from now, as JSON."
)
ANSWER = '{"MMSE":["27","-125","-3"],"CDR-SB":["-2.0","10.5"],"ADAS11":["12.7"]}'
CHAT = "Which variables matter most? Most important first: Age. The latest is forecast to go from"
TEXTS = [PROMPT, ANSWER, " Température 37,5 °C, µmol/L, 白血球 🩺\r\n\t  it's  1234567 ", ""]
MESSAGES = [
    {"role": role, "content": content}
    for role, content in zip(
        ["user", "assistant"] * 2, [PROMPT, ANSWER, "Why?", "Age."], strict=True
    )
]
# Templates of the two families' shapes.
INST = (
    "{{ bos_token }}{% for m in messages %}{% if (m['role'] == 'user') != (loop.index0 is even) %}"
    "{{ raise_exception('roles must take turns') }}{% elif m['role'] == 'user' %}"
    "[INST] {{ m['content'].strip() }} [/INST]{% else %} {{ m['content'] + eos_token }}"
    "{% endif %}{% endfor %}"
)
HEADED = """{{- bos_token }}
{% for m in messages %}
    {{- '<|head|>' + m.role + '\\n\\n' + m.content | trim + '<|end|>' -}}
{% endfor %}
{% if add_generation_prompt %}{{ '<|head|>assistant\\n\\n' }}{% endif %}"""


def pieces_tokenizer() -> Any:
    """As Mistral's: marks for spaces, single digits, and bytes for all else."""
    own = tk.Tokenizer(tk.models.BPE())
    marks = tk.pre_tokenizers.Metaspace(prepend_scheme="first")
    own.pre_tokenizer = tk.pre_tokenizers.Sequence([marks, tk.pre_tokenizers.Digits(True)])
    special = ["<unk>", "<s>", "</s>"]
    bytes_ = [f"<0x{byte:02X}>" for byte in range(256)]
    learn = tk.trainers.BpeTrainer(vocab_size=470, special_tokens=special + bytes_)
    own.train_from_iterator([*PROMPT.split("\n"), ANSWER, CHAT, "[INST] [/INST]"], learn)
    model = json.loads(own.to_str())["model"]
    merges = [tuple(pair) for pair in model["merges"]]
    bpe = tk.models.BPE(model["vocab"], merges, unk_token="<unk>", byte_fallback=True)
    own = tk.Tokenizer(bpe)
    own.add_special_tokens(special)
    own.pre_tokenizer = tk.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    steps = [tk.decoders.Replace("▁", " "), tk.decoders.ByteFallback(), tk.decoders.Fuse()]
    own.decoder = tk.decoders.Sequence([*steps, tk.decoders.Strip(" ", 1)])
    return hf.TokenizersBackend(
        tokenizer_object=own, bos_token="<s>", eos_token="</s>", chat_template=INST
    )


def bytes_tokenizer() -> Any:
    """As Llama 3's: bytes, with up to three digits in a token."""
    own = tk.Tokenizer(tk.models.BPE())
    words = tk.Regex(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s+")
    level = tk.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    split = tk.pre_tokenizers.Split(words, "isolated")
    own.pre_tokenizer = tk.pre_tokenizers.Sequence([split, level])
    own.decoder = tk.decoders.ByteLevel()
    special = ["<|start|>", "<|head|>", "<|end|>"]
    learn = tk.trainers.BpeTrainer(
        vocab_size=470, special_tokens=special, initial_alphabet=level.alphabet()
    )
    own.train_from_iterator([PROMPT, ANSWER, CHAT, "user assistant"], learn)
    return hf.TokenizersBackend(
        tokenizer_object=own, bos_token="<|start|>", eos_token="<|end|>", chat_template=HEADED
    )


def write_checkpoint(kind: str, tokenizer: Any, **settings: Any) -> None:
    torch.manual_seed(0)
    shape = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2}
    shape |= {"num_attention_heads": 4, "num_key_value_heads": 2, "vocab_size": len(tokenizer)}
    config = hf.AutoConfig.for_model(kind, initializer_range=0.15, **shape, **settings)
    model = hf.AutoModelForCausalLM.from_config(config)
    for name, gain in model.named_parameters():
        gain.data += 0.2 * torch.randn_like(gain) * ("norm" in name)
    model.bfloat16().save_pretrained(FOLDER / kind, max_shard_size="50KB")
    tokenizer.save_pretrained(FOLDER / kind)
    (FOLDER / kind / "generation_config.json").unlink()
    path = FOLDER / kind / "tokenizer.json"
    path.write_text(json.dumps(json.loads(path.read_text()), separators=(",", ":")))


def opened(source: str) -> Any:
    return hf.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).eval()


@torch.no_grad()
def some_logits(model: Any, tokens: list[int]) -> list[float]:
    """Evenly spaced through all positions and classes."""
    logits = model(torch.tensor([tokens])).logits.flatten()
    return [round(value, 6) for value in logits[:: len(logits) // 400 + 1].tolist()]


def reference(source: str) -> dict[str, Any]:
    # AutoTokenizer would drop the step of SmolLM2's tokenizer.json that sets digits apart.
    tokenizer = hf.PreTrainedTokenizerFast.from_pretrained(source)
    chat = tokenizer.apply_chat_template(MESSAGES, tokenize=False).rstrip()
    texts = [chat, *TEXTS]
    ids = [tokenizer.encode(text, add_special_tokens=False) for text in texts]
    logits = some_logits(opened(source), ids[0])
    turns = [message["content"] for message in MESSAGES]
    return {"turns": turns, "texts": texts, "ids": ids, "logits": logits}


def lora_step(tokens: list[int]) -> None:
    """A seeded adapter on the Mistral, with the loss of the last 20 tokens and its gradients."""
    model, rank, factors = opened(str(FOLDER / "mistral")).requires_grad_(False), 4, {}
    for layer, block in enumerate(model.model.layers):
        for ours in ("qkv", "out", "up", "down"):
            modules = [block.get_submodule(name) for name in LLAMA_PARTS[ours]]
            sizes = [module.out_features for module in modules]
            a = (0.1 * torch.randn(rank, modules[0].in_features)).requires_grad_()
            b = (0.1 * torch.randn(sum(sizes), rank)).requires_grad_()
            factors[f"blocks.{layer}.{ours}.weight.a"] = a
            factors[f"blocks.{layer}.{ours}.weight.b"] = b
            for module, part in zip(modules, b.split(sizes), strict=True):
                module.register_forward_hook(
                    lambda _, x, y, a=a, b=part: y + 32 / rank * x[0] @ a.T @ b.T
                )
    labels = torch.tensor([[-100] * (len(tokens) - 20) + tokens[-20:]])
    loss = model(torch.tensor([tokens]), labels=labels).loss
    loss.backward()
    tensors = {name: factor.data for name, factor in factors.items()}
    tensors |= {f"gradient.{name}": factor.grad for name, factor in factors.items()}
    save_file(tensors | {"loss": loss.data[None]}, FOLDER / "lora-step.safetensors")


def through_trl(wardcast: str, tokens: list[int]) -> dict[str, Any]:
    """Trains a PEFT adapter on Wardcast's examples, and says how TRL read them."""
    base = str(FOLDER / "mistral")
    with tempfile.TemporaryDirectory() as scratch:
        simulate = ["simulate", "alzheimers", "--patients", "100", "--output", f"{scratch}/in.csv"]
        examples = ["finetune", f"{scratch}/in.csv", "--task", "alzheimers", "--from", base]
        examples += ["--teacher", "alzheimers", "--steps", "20", "--examples", scratch]
        for words in (simulate, examples):
            subprocess.run([wardcast, *words], check=True)
        own = trainer(base, scratch, f"{scratch}/out", rank=2, rate=0.003)
        own.train()
        own.save_model()
        (FOLDER / "peft").mkdir()
        for name in ("adapter_config.json", "adapter_model.safetensors"):
            shutil.copy(f"{scratch}/out/{name}", FOLDER / "peft")
        line = json.loads(Path(scratch, "validation.jsonl").read_text().splitlines()[0])
    read = own.data_collator([own.eval_dataset[0]])
    return {
        "turns": [turn["content"] for turn in line["prompt"] + line["completion"]],
        "ids": read["input_ids"][0].tolist(),
        "labels": read["labels"][0].tolist(),
        "logits": some_logits(own.model.float().eval(), tokens),
    }


def main(wardcast: str) -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    write_checkpoint("mistral", pieces_tokenizer(), head_dim=12, sliding_window=1024)
    rope = {"rope_type": "llama3", "rope_theta": 500.0, "factor": 8.0, "low_freq_factor": 1.0}
    rope |= {"high_freq_factor": 4.0, "original_max_position_embeddings": 64}
    write_checkpoint("llama", bytes_tokenizer(), tie_word_embeddings=True, rope_parameters=rope)
    expected = {name: reference(str(FOLDER / name)) for name in ("mistral", "llama")}
    expected["smollm2"] = reference(SMOLLM2)
    lora_step(expected["mistral"]["ids"][0])
    expected["trl"] = through_trl(wardcast, expected["mistral"]["ids"][0])
    for name, own in expected.items():
        (FOLDER / f"{name}.json").write_text(json.dumps(own, separators=(",", ":")))


if __name__ == "__main__":
    main(*sys.argv[1:])
