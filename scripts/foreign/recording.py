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
LAUNCH = b"method='launch_grid'"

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


def llama_bench(build: int = 8646) -> list[str | Path]:
    model = FOREIGN / "tiny-llama.gguf"
    if not model.exists():
        run([python(), HERE / "programs/tiny_llama.py", f"{model}.part"])
        os.rename(f"{model}.part", model)
    # Without this, llama.cpp passes over a software driver.
    os.environ["GGML_VK_VISIBLE_DEVICES"] = "0"
    return [conda(f"llama.cpp={build}") / "bin/llama-bench", "-m", model, "-ngl", "99"]


def kernelscope() -> Path:
    run(["cargo", "build", "--locked", "-p", "kernelscope-cli"])
    return Path(os.environ.get("CARGO_TARGET_DIR", "target")) / "debug/kernelscope"


def record(
    program: Command, flags: Command, env: Mapping[str, str]
) -> tuple[tuple[str, str], Rows]:
    """Gives the program's output and errors, and the rows of its dispatches. None may be lost."""
    with tempfile.TemporaryDirectory() as scratch:
        stats = Path(scratch, "stats.json")
        command = [kernelscope(), "record", "--stats", stats, *flags, "--", *program]
        streams = run(command, env)
        statistics = json.loads(stats.read_text())
    rows = statistics["kernels"]
    in_rows = sum(row["count"] for row in rows)
    require(in_rows == statistics["launched"], f"some were lost: {streams[1]}")
    return streams, [row for row in rows if row["tag"] != "copy"]


def check(
    program: Command,
    judge: Callable[[Rows], None],
    flags: Command = (),
    steady: Callable[[str], object] = str,
    on_drivers: int = 2,
) -> None:
    """Runs the program bare and under `record`, on that many drivers, and gives `judge` the kernels.

    The `steady` part of its output must not change. Its dispatches are counted by the driver, which
    logs each as a `launch_grid`.
    """
    for name, driver in list(drivers().items())[:on_drivers]:
        with tempfile.TemporaryDirectory() as scratch:
            log = Path(scratch, "driver.xml")
            env = {"VK_ICD_FILENAMES": str(driver), "GALLIUM_TRACE": str(log)}
            output, errors = run(program, env)
            executed = log.read_bytes().count(LAUNCH)
            bare = (steady(output), errors, executed)
            log.unlink()
            (output, errors), rows = record(program, flags, env)
            recorded = (steady(output), errors, log.read_bytes().count(LAUNCH))
        require(bare == recorded, f"{name}: the program changed: {bare}, {recorded}")
        counted = sum(row["count"] for row in rows)
        require(
            executed > 0 and counted == executed,
            f"{name} ran {executed} dispatches, and {counted} were recorded",
        )
        judge(rows)
        print(f"{name}: {executed} dispatches of {len(rows)} kernels, each once")
