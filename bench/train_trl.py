"""Fine-tunes with Hugging Face's TRL on what `wardcast finetune --examples` wrote.

`accelerate launch` spreads it over several GPUs or machines. `wardcast import` takes the result.
"""

import argparse

import torch
from datasets import load_dataset
from peft import LoraConfig
from trl import SFTConfig, SFTTrainer


def trainer(base: str, examples: str, output: str, rank: int, rate: float) -> SFTTrainer:
    files = {name: f"{examples}/{name}.jsonl" for name in ("train", "validation")}
    data = load_dataset("json", data_files=files)
    on_gpu = torch.cuda.is_available()
    # The paper's recipe. The examples are drawn for one pass, and the loss is on their completions.
    settings = SFTConfig(
        output_dir=output,
        num_train_epochs=1,
        learning_rate=rate,
        lr_scheduler_type="cosine",
        warmup_steps=0.1,
        weight_decay=0.1,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=8,
        max_length=None,
        eval_strategy="epoch",
        save_strategy="no",
        report_to="none",
        bf16=on_gpu,
        use_cpu=not on_gpu,
    )
    lora = LoraConfig(r=rank, lora_alpha=32, target_modules="all-linear") if rank else None
    return SFTTrainer(
        base,
        settings,
        train_dataset=data["train"],
        eval_dataset=data["validation"],
        peft_config=lora,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("base", "examples", "output"):
        parser.add_argument(name)
    parser.add_argument("--lora-rank", type=int, default=16, help="0 trains every weight")
    parser.add_argument("--learning-rate", type=float, default=2e-4)
    args = parser.parse_args()
    own = trainer(args.base, args.examples, args.output, args.lora_rank, args.learning_rate)
    own.train()
    own.save_model()


if __name__ == "__main__":
    main()
