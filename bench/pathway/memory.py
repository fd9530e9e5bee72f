"""Measures the peak memory of `wardcast train --task prism` on a large generated `labevents`.

Simulated patients are written in MIMIC-IV's layout, and their laboratory rows are then repeated
at later years until the table has the wanted size. One training step follows the reading.
"""

import resource
import tempfile
from pathlib import Path

from common import parser, run


def grow(path: Path, rows: int) -> None:
    header, _, body = path.read_text().partition("\n")
    lines = body.splitlines(keepends=True)
    with path.open("w") as table:
        table.write(header + "\n")
        for year, written in enumerate(range(0, rows, len(lines)), 2150):
            table.write("".join(lines[: rows - written]).replace(",2150-", f",{year}-"))


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=20_000_000)
    options.add_argument("--patients", type=int, default=44_000)
    args = options.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data, output = Path(folder, "hosp"), Path(folder, "run")
        layout = ["--layout", "mimic-iv", "--output", data]
        run(args.wardcast, "simulate", "--patients", args.patients, *layout)
        grow(data / "labevents.csv", args.rows)
        run(args.wardcast, "train", data, "--task", "prism", "--steps", 1, "--output", output)
    peak_kib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(f"{args.rows} laboratory rows: peak memory {peak_kib / 2**20:.2f} GiB")


if __name__ == "__main__":
    main()
