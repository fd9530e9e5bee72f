"""Checks, times and trains on a machine with a GPU, and with no network and no Rust.

Each step stands alone, ends within nine minutes, and leaves its results in the output folder.
"""

import argparse
import importlib.util
import json
import lzma
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

KIT = Path(__file__).resolve().parent
SECONDS = 520
# For each shipped model: the patients to write first, and the most steps that its data supports.
MODELS = {
    "icu": (0, 12_000),
    "chest-pain": (0, 40_000),
    "lung-cancer": (60_000, 10_000),
    "alzheimers": (60_000, 5_000),
}


class Machine:
    """The unpacked binary, in an environment where it finds the GPU's libraries."""

    def __init__(self, scratch: Path, seconds: float) -> None:
        self.scratch, self.deadline = scratch, time.monotonic() + seconds
        self.binary = self.unpack("wardcast")
        self.binary.chmod(0o755)
        self.env = dict(os.environ)
        libraries = [self.env.get("LD_LIBRARY_PATH", ""), str(KIT / "lib")]
        # Without a toolkit, PyTorch's own NVIDIA packages hold NVRTC and the CUDA headers.
        spec = importlib.util.find_spec("nvidia")
        for folder in map(Path, (spec and spec.submodule_search_locations) or []):
            libraries += [str(path.parent) for path in folder.glob("*/lib/libnvrtc.so*")]
            for header in folder.glob("*/include/cuda_runtime.h"):
                if not Path("/usr/local/cuda/include/cuda_runtime.h").exists():
                    self.env.setdefault("CUDA_PATH", str(header.parent.parent))
        self.env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, libraries))
        # A container often has NVIDIA's Vulkan driver, but not the file that names it.
        driver = {"library_path": "libGLX_nvidia.so.0", "api_version": "1.3.0"}
        manifest = scratch / "nvidia_icd.json"
        manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
        self.env["VK_ADD_DRIVER_FILES"] = str(manifest)

    def unpack(self, name: str) -> Path:
        with lzma.open(KIT / f"{name}.xz") as packed, open(self.scratch / name, "wb") as file:
            shutil.copyfileobj(packed, file)
        return self.scratch / name

    def left(self) -> float:
        return self.deadline - time.monotonic()

    def call(self, *words: object) -> str:
        command = [str(word) for word in words]
        print("$", *command, file=sys.stderr, flush=True)
        return subprocess.check_output(command, env=self.env, text=True, timeout=self.left())

    def attempt(self, *words: object) -> object:
        """What a command prints, as JSON. One device's failure must not hide the others' figures."""
        try:
            return json.loads(self.call(*words))
        except subprocess.SubprocessError as error:
            return {"failed": str(error)}


def measure(machine: Machine, step: str, device: str) -> dict[str, object]:
    devices = ["cuda", "wgpu"] if device == "cuda" else [device]
    results: dict[str, object] = {}
    for size in ("prism", "compact"):
        command = [machine.binary, "measure", "--size", size]
        for what in ["agreement"] if step == "check" else ["sampling", "training"]:
            for own in devices:
                results[f"{what} {size} {own}"] = machine.attempt(*command, what, "--device", own)
        if step == "time":
            machine.call(*command, "weights", "--output", machine.scratch / size)
            peer = [sys.executable, KIT / "train_torch.py", machine.scratch / size]
            own = "cuda" if device == "cuda" else "cpu"
            results[f"training {size} pytorch"] = machine.attempt(*peer, own, size)
    return results


def tune(machine: Machine, device: str) -> dict[str, object]:
    """Checks and times fine-tuning at SmolLM2's shape, with LoRA and whole."""
    results: dict[str, object] = {}
    weights = machine.scratch / "smollm2"
    machine.call(machine.binary, "measure", "weights", "--size", "smollm2", "--output", weights)
    for size in ("smollm2-lora", "smollm2"):
        for what in ("agreement", "training"):
            command = [machine.binary, "measure", what, "--size", size, "--device", device]
            results[f"{what} {size} {device}"] = machine.attempt(*command)
        peer = [sys.executable, KIT / "train_torch.py", weights]
        own = "cuda" if device == "cuda" else "cpu"
        results[f"training {size} pytorch"] = machine.attempt(*peer, own, size)
    return results


def train(machine: Machine, model: str, device: str, out: Path) -> dict[str, object]:
    patients, most_steps = MODELS[model]
    data: Path | str = f"simulate:{model}"
    if model == "icu":
        data = machine.unpack("icu.csv")
    elif patients:
        data = machine.scratch / "cohort.csv"
        machine.call(machine.binary, "simulate", model, "--patients", patients, "--output", data)

    def run(steps: int) -> tuple[float, str]:
        start, folder = time.monotonic(), machine.scratch / "run"
        shutil.rmtree(folder, ignore_errors=True)
        options = ["--task", model, "--device", device, "--steps", steps, "--output", folder]
        options.append("--shipped")
        minutes = max(machine.left() - 20, 0) / 60
        losses = machine.call(machine.binary, "train", data, *options, "--minutes", minutes)
        return time.monotonic() - start, losses

    # The learning rate falls to zero at the last step, so two trials find how many steps fit.
    (short, _), (long, _) = run(5), run(45)
    step_seconds = max(long - short, 0.4) / 40
    steps = max(min(int(0.75 * (machine.left() - short) / step_seconds), most_steps), 1)
    seconds, losses = run(steps)
    bundle = ["--precision", "f16", "--output", out / f"{model}.safetensors"]
    # A run that time cut short before its first validation has only a last checkpoint.
    checkpoint = min((machine.scratch / "run").glob("*.safetensors"))
    machine.call(machine.binary, "export", checkpoint, *bundle)
    return {"steps": steps, "seconds": seconds, "losses": losses.splitlines()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["check", "time", "text", *MODELS])
    parser.add_argument("--device", choices=["cuda", "wgpu", "cpu"], default="cuda")
    parser.add_argument("--output", type=Path, default=Path("gpu-kit-results"))
    parser.add_argument("--seconds", type=float, default=SECONDS)
    args = parser.parse_args()
    args.output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        machine = Machine(Path(scratch), args.seconds)
        if args.step in MODELS:
            results = train(machine, args.step, args.device, args.output)
        elif args.step == "text":
            results = tune(machine, args.device)
        else:
            results = measure(machine, args.step, args.device)
    text = json.dumps(results, indent=2)
    (args.output / f"{args.step}.json").write_text(text)
    print(text)
    sys.exit('"failed"' in text)


if __name__ == "__main__":
    main()
