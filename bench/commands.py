"""Times each command from start to exit, on 1 patient, on 1,000 and on 10,000, as a Markdown table.

Usage: commands.py WARDCAST
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZES = (1, 1_000, 10_000)
# Each command, with the least and the most patients that it is timed on.
COMMANDS = [
    ("simulate chest-pain --patients {size} --seed 91 --output visits.csv", 1, 10_000),
    ("simulate lung-cancer --patients {size} --seed 91 --output therapy.csv", 1, 10_000),
    ("inspect therapy.csv", 1, 10_000),
    ("next visits.csv --at 0.5", 1, 10_000),
    ("next visits.csv --at 0.5 --explain", 1, 1_000),
    ("next visits.csv --at 0.5 --samples 8", 1, 1_000),
    ("forecast therapy.csv --model lung-cancer --at 0", 1, 10_000),
    ("forecast therapy.csv --model lung-cancer --at 0 --show inputs", 1, 1_000),
    ("forecast therapy.csv --model lung-cancer --at 0 --show chances", 1, 1_000),
    ("train visits.csv --task chest-pain --steps 10 --output {size}-a", 1_000, 10_000),
    ("train therapy.csv --task lung-cancer --steps 10 --output {size}-b", 1_000, 10_000),
    (
        "finetune therapy.csv --task lung-cancer --from lung-cancer --steps 10 --output {size}-c",
        1_000,
        10_000,
    ),
    ("export {size}-c --output model.safetensors", 1_000, 10_000),
    ("calibrate therapy.csv --model lung-cancer --output model.safetensors", 1_000, 10_000),
    ("evaluate visits.csv --model chest-pain", 1_000, 10_000),
    ("evaluate therapy.csv --model lung-cancer --quick", 1_000, 10_000),
    ("evaluate therapy.csv --model lung-cancer", 1_000, 1_000),
    ("simulate --patients {size} --population enriched --layout mimic-iv --output hosp", 1, 10_000),
    ("prism extract hosp --output rows", 1_000, 10_000),
    ("prism tokenize rows --output tokens", 1_000, 10_000),
    ("simulate alzheimers --patients {size} --seed 91 --output one.csv", 1, 1),
    ("export alzheimers-text --precision int4 --output text.safetensors", 1, 1),
    ("forecast one.csv --model text.safetensors --at 0", 1, 1),
    ("chat one.csv --model text.safetensors --at 0 --ask Why?", 1, 1),
]


def seconds(wardcast: Path, command: str, folder: str) -> str:
    start = time.perf_counter()
    done = subprocess.run([wardcast, *command.split()], cwd=folder, capture_output=True, text=True)
    # Status 3 says only that some patients were skipped.
    if done.returncode not in (0, 3):
        sys.exit(f"{command}\n{done.stderr}")
    return f"{time.perf_counter() - start:.2f}"


def main(wardcast: str) -> None:
    columns = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(
                [
                    seconds(Path(wardcast).resolve(), command.format(size=size), folder)
                    if least <= size <= most
                    else ""
                    for command, least, most in COMMANDS
                ]
            )
    for (command, _, _), *times in zip(COMMANDS, *columns, strict=True):
        print(f"| `{command.split(' --output')[0]}` |", " | ".join(times), "|")


if __name__ == "__main__":
    main(*sys.argv[1:])
