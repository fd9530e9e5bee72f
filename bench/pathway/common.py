"""Runs the `wardcast` command for the checks in this folder."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import pandas as pd


def parser(purpose: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=purpose)
    parser.add_argument("--wardcast", default="target/release/wardcast", help="the binary")
    return parser


def run(wardcast: str, *arguments: object) -> str:
    """The command's standard output. Its errors and progress pass through."""
    command = [wardcast, *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def simulate(wardcast: str, patients: int, seed: int) -> pd.DataFrame:
    """Visits to a general emergency department, as an events table."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "visits.csv")
        run(wardcast, "simulate", "--patients", patients, "--seed", seed, "--output", path)
        return pd.read_csv(path, dtype={"value": str})


def differentials(wardcast: str, model: str, events: pd.DataFrame) -> pd.DataFrame:
    """One row a patient and one column a diagnosis, from `wardcast next`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cases.csv")
        events.to_csv(path, index=False)
        lines = run(wardcast, "next", path, "--model", model, "--json").splitlines()
    answers = map(json.loads, lines)
    rows = {
        answer["patient"]: {line["label"]: line["probability"] for line in answer["differential"]}
        for answer in answers
    }
    return pd.DataFrame.from_dict(rows, orient="index").sort_index(axis="columns")
