"""Trains the `prism` preset and Hugging Face's GPT-2 on the same token files, with one recipe.

The MIMIC-IV demo is too small for the paper's cohort, so the filter is taken out of the task.
"""

import json
import re
import tempfile
from pathlib import Path

import torch
from common import parser, run
from transformers import GPT2Config, GPT2LMHeadModel

TASK = Path(__file__).parents[2] / "crates/pathway/tasks/prism.toml"
# As in the token files, which the peer reads.
PAPERS_VOCABULARY = "[vocabulary]\nleast_patients = 1\nwhole_corpus = true\n"
LENGTH, BATCH, EPOCHS, PAD, UNKNOWN = 512, 8, 5, 0, 1


def sequences(folder: Path, vocabulary: dict[str, int]) -> torch.Tensor:
    """One padded or truncated sequence a patient."""
    rows = []
    for path in sorted(folder.glob("*.txt")):
        ids = [vocabulary.get(token, UNKNOWN) for token in path.read_text().split()][:LENGTH]
        rows.append(ids + [PAD] * (LENGTH - len(ids)))
    return torch.tensor(rows)


def loss(model: GPT2LMHeadModel, ids: torch.Tensor) -> torch.Tensor:
    # Padding comes last, so the causal mask already hides it from every scored position.
    value: torch.Tensor = model(ids, labels=ids.masked_fill(ids == PAD, -100)).loss
    return value


def peer_losses(tokens: Path, seed: int) -> list[float]:
    """The validation loss after each epoch."""
    vocabulary = json.loads((tokens / "vocabulary.json").read_text())
    training, validation = (
        sequences(tokens / name, vocabulary) for name in ("train", "validation")
    )
    torch.manual_seed(seed)
    shape = {"n_positions": LENGTH, "n_embd": 256, "n_layer": 6, "n_head": 8}
    unused = {"bos_token_id": None, "eos_token_id": None}
    config = GPT2Config.from_dict({"vocab_size": len(vocabulary)} | shape | unused)
    model = GPT2LMHeadModel(config)
    optimizer = torch.optim.AdamW(model.parameters(), lr=5e-4)
    losses = []
    for _ in range(EPOCHS):
        model.train()
        for batch in training[torch.randperm(len(training))].split(BATCH):
            optimizer.zero_grad()
            torch.autograd.backward(loss(model, batch))
            optimizer.step()
        model.eval()
        with torch.no_grad():
            losses.append(loss(model, validation).item())
    return losses


def main() -> None:
    options = parser(__doc__)
    options.add_argument("data", type=Path, help="the MIMIC-IV demo's folder")
    options.add_argument("--seed", type=int, default=0)
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        task, rows, tokens, ours = (Path(folder, it) for it in ("task.toml", "csv", "txt", "run"))
        text = re.sub(r"(?ms)^\[cohort\.first\].*?(?=^\[visit\])", "", TASK.read_text())
        task.write_text(text.replace("[vocabulary]\n", PAPERS_VOCABULARY))
        run(args.wardcast, "prism", "extract", args.data, "--task", task, "--output", rows)
        run(args.wardcast, "prism", "tokenize", rows, "--output", tokens)
        training = ["--task", task, "--seed", args.seed, "--device", "cpu", "--output", ours]
        table = run(args.wardcast, "train", args.data, *training).splitlines()[1:]
        print(run(args.wardcast, "evaluate", args.data, "--model", ours, "--split", "validation"))
        own = [float(line.split(",")[2]) for line in table]
        peer = peer_losses(tokens, args.seed)
    print("| Epoch | Wardcast | Hugging Face |")
    for epoch, (a, b) in enumerate(zip(own, peer, strict=True), 1):
        print(f"| {epoch} | {a:.4f} | {b:.4f} |")
    print(f"Best validation losses differ by {100 * (min(own) / min(peer) - 1):+.1f}%")


if __name__ == "__main__":
    main()
