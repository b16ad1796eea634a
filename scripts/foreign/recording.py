"""What the checks and benchmarks of `kernelscope record` share: programs, drivers and counting."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
CACHE = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
FOREIGN = Path(os.environ.get("FOREIGN_DIR") or Path(CACHE, "kernelscope-foreign"))
DRIVER = "share/vulkan/icd.d/lvp_icd.x86_64.json"
PYTHON_PACKAGES = ["gguf==0.19.0", "wgpu==0.33.0"]

Command = Sequence[str | Path]
Rows = list[dict[str, Any]]


def run(command: Command, env: Mapping[str, str] | None = None) -> tuple[str, str]:
    """Gives the command's output and errors. It must succeed."""
    done = subprocess.run(
        command,
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        sys.exit(f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout, done.stderr


def require(condition: bool, complaint: str) -> None:
    if not condition:
        sys.exit(complaint)


def conda(package: str) -> Path:
    prefix = FOREIGN / package.replace("=", "-")
    if not (prefix / "installed").exists():
        run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", package])
        (prefix / "installed").touch()
    return prefix


def python() -> Path:
    prefix = FOREIGN / "-".join(PYTHON_PACKAGES).replace("==", "-")
    if not (prefix / "installed").exists():
        run([sys.executable, "-m", "venv", prefix])
        run([prefix / "bin/pip", "install", "--quiet", *PYTHON_PACKAGES])
        (prefix / "installed").touch()
    return prefix / "bin/python"


def drivers() -> dict[str, Path]:
    return {
        "Debian's lavapipe": Path("/usr") / DRIVER,
        "lavapipe 26.2.3": conda("mesa-lavapipe=26.2.3") / DRIVER,
    }


def llama_bench() -> list[str | Path]:
    model = FOREIGN / "tiny-llama.gguf"
    if not model.exists():
        run([python(), HERE / "programs/tiny_llama.py", f"{model}.part"])
        os.rename(f"{model}.part", model)
    # Without this, llama.cpp passes over a software driver.
    os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"
    return [conda("llama.cpp=8646") / "bin/llama-bench", "-m", model, "-ngl", "99"]


def kernelscope() -> Path:
    run(["cargo", "build", "--locked", "-p", "kernelscope-cli"])
    return Path(os.environ.get("CARGO_TARGET_DIR", "target")) / "debug/kernelscope"


def check(
    program: Command,
    judge: Callable[[Rows], None],
    flags: Command = (),
    steady: Callable[[str], object] = str,
) -> None:
    """Runs the program bare and under `record`, on each driver, and gives `judge` the kernels.

    The `steady` part of its output must not change. Its dispatches are counted by the driver, which
    logs each as a `launch_grid`.
    """
    for name, driver in drivers().items():
        with tempfile.TemporaryDirectory() as scratch:
            log, stats = Path(scratch, "driver.xml"), Path(scratch, "stats.json")
            env = {"VK_ICD_FILENAMES": str(driver), "GALLIUM_TRACE": str(log)}
            record = [kernelscope(), "record", "--stats", stats, *flags, "--"]
            seen = []
            for command in [program, [*record, *program]]:
                output, errors = run(command, env)
                executed = log.read_bytes().count(b"method='launch_grid'")
                seen.append((steady(output), errors, executed))
                log.unlink()
            statistics = json.loads(stats.read_text())
        require(seen[0] == seen[1], f"{name}: the program changed: {seen}")
        rows = statistics["kernels"]
        counts = [statistics["launched"], sum(row["count"] for row in rows)]
        require(
            executed > 0 and counts == [executed, executed],
            f"{name} ran {executed} dispatches; launched and recorded: {counts}",
        )
        judge(rows)
        print(f"{name}: {executed} dispatches of {len(rows)} kernels, each once")
