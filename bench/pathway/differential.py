"""Scores the chest-pain differential on unseen simulated visits, beside logistic regression.

The regression sees the same findings: each category, each number in the model's bins, and each
change in troponin. It is fitted for each stage apart, on complete visits of the scored population.
"""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
from common import differentials, parser, simulate
from numpy.typing import NDArray
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

TASK = Path(__file__).parents[2] / "crates/pathway/tasks/chest-pain.toml"
VARIABLES = {entry["name"]: entry for entry in tomllib.loads(TASK.read_text())["variable"]}
TROPONIN = "hs-troponin T"
STAGES = ["at triage", "after the ECG", "after the last troponin"]


def cut(events: pd.DataFrame, stage: str) -> pd.DataFrame:
    """What is known at a stage, for the visits that reach it."""
    if stage == "at triage":
        return events[events.time == 0]
    if stage == "after the ECG":
        moments = events[events.variable == "ECG"].groupby("patient").time.min()
    else:
        moments = events[events.variable == TROPONIN].groupby("patient").time.max()
    return events[events.time <= events.patient.map(moments)]


def findings(events: pd.DataFrame) -> dict[str, dict[str, int]]:
    """Each patient's findings, as indicators."""
    patients: dict[str, dict[str, int]] = {}
    troponins: dict[str, float] = {}
    for patient, variable, value in zip(events.patient, events.variable, events.value):
        found = patients.setdefault(patient, {})
        entry = VARIABLES.get(variable, {})
        if "bins" not in entry:
            found[f"{variable}={value}"] = 1
            continue
        number = float(value.lstrip("<"))
        level = sum(edge <= number - 1e-6 * value.startswith("<") for edge in entry["bins"])
        if variable == TROPONIN and patient in troponins:
            rise = number - troponins[patient]
            change = rise if rise >= 0 else 0 if rise > -3 else rise / troponins[patient]
            found[f"{variable} change {sum(edge <= change for edge in entry['change'])}"] = 1
        else:
            found[f"{variable} level {level}"] = 1
        if variable == TROPONIN:
            troponins[patient] = number
    return patients


def truth(events: pd.DataFrame) -> "pd.Series[str]":
    return events[events.variable == "Diagnosis"].set_index("patient").value


def calibration_error(chances: NDArray[np.float64], right: NDArray[np.bool_]) -> float:
    """Top-label calibration error over ten equal-count bins."""
    bins = np.array_split(np.argsort(chances, kind="stable"), 10)
    return float(sum(abs(chances[b].sum() - right[b].sum()) for b in bins) / len(chances))


def score(chances: pd.DataFrame, labels: "pd.Series[str]") -> str:
    labels = labels[chances.index]
    loss = log_loss(labels, chances.div(chances.sum(axis=1), axis=0), labels=chances.columns)
    right = (chances.idxmax(axis=1) == labels).to_numpy()
    return f"{loss:.4f} | {calibration_error(chances.max(axis=1).to_numpy(), right):.4f}"


def regression(known: pd.DataFrame, labels: "pd.Series[str]", cases: pd.DataFrame) -> pd.DataFrame:
    """Chooses the penalty on a tenth of the known visits, then fits on them all."""
    rows, encoder = findings(known), DictVectorizer()
    x, y = encoder.fit_transform(rows.values()), labels[list(rows)].to_numpy()
    held = len(y) // 10

    def held_out_loss(strength: float) -> float:
        fit = LogisticRegression(C=strength, max_iter=500).fit(x[held:], y[held:])
        return float(log_loss(y[:held], fit.predict_proba(x[:held]), labels=fit.classes_))

    fit = LogisticRegression(C=min([0.3, 1.0, 3.0], key=held_out_loss), max_iter=500).fit(x, y)
    asked = findings(cases)
    chances = fit.predict_proba(encoder.transform(asked.values()))
    return pd.DataFrame(chances, index=list(asked), columns=fit.classes_)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", default="chest-pain")
    options.add_argument("--seed", type=int, default=2024, help="of the scored visits")
    options.add_argument("--visits", type=int, default=5000)
    options.add_argument("--regression-visits", type=int, default=100_000)
    args = options.parse_args()
    unseen = simulate(args.wardcast, args.visits, args.seed)
    known = simulate(args.wardcast, args.regression_visits, args.seed + 1)
    peers = {it: regression(cut(known, it), truth(known), cut(unseen, it)) for it in STAGES}
    print("| Stage | Visits | Log loss | Calibration error | Regression's log loss | Its error |")
    for stage, peer in peers.items():
        ours = differentials(args.wardcast, args.model, cut(unseen, stage))
        scores = " | ".join(score(chances, truth(unseen)) for chances in (ours, peer))
        print(f"| {stage} | {len(ours)} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
