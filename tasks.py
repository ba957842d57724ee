"""Runs the demo, the tests, the linters or the benchmarks, installing into `.venv` first.

    python tasks.py demo [OPTION...]
    python tasks.py test [PATH...]

It needs nothing but Python, on Linux and on Windows. The Makefile calls it.
"""

import os
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if sys.platform == "win32" else "bin")
EXE = ".exe" if sys.platform == "win32" else ""
PYTHON, UV = BIN / f"python{EXE}", BIN / f"uv{EXE}"
BARE_CLIENTS = ("pylablib==1.4.5", "wasatch==2.5.2")
"""They check our emulators, and need none of the 70 packages that they ask for, such as Qt."""


def run(*command: str | Path, **env: str) -> None:
    if code := subprocess.call(command, env={**os.environ, **env}):
        sys.exit(code)


def install_uv() -> None:
    """uv installs several times as fast as pip. It takes a mirror from UV_DEFAULT_INDEX."""
    if not UV.exists():
        run(sys.executable, "-m", "venv", VENV)
        run(PYTHON, "-m", "pip", "install", "-q", "uv")


def install(extras: str = "") -> None:
    stamp = VENV / f".installed-{extras}"
    wanted = Path("pyproject.toml").read_bytes() + Path("constraints.txt").read_bytes()
    wanted += " ".join(BARE_CLIENTS).encode()
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print("Installing into .venv", file=sys.stderr)
    install_uv()
    # The pins were made on Python 3.11. Other versions take the newest releases that fit.
    pins = ["-c", "constraints.txt"] if sys.version_info[:2] == (3, 11) else []
    project = f".[{extras}]" if extras else "."
    run(UV, "pip", "install", "-q", "--compile-bytecode", "--python", VENV, *pins, "-e", project)
    if "test" in extras:
        run(UV, "pip", "install", "-q", "--python", VENV, "--no-deps", *BARE_CLIENTS)
    stamp.write_bytes(wanted)


def demo(*options: str) -> None:
    install()
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the demo too, which ends tidily
    run(BIN / f"margent{EXE}", "demo", *options)


def test(*paths: str) -> None:
    install("test")
    # Most tests wait on simulated instruments, so more workers than cores pays. Threads do not.
    pytest = ["-m", "pytest", "-q", "-n", os.environ.get("WORKERS", "6"), "--dist", "worksteal"]
    threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # Otherwise glibc hands each freed array back to the system, and faults the next one in again.
    heap = {"MALLOC_TRIM_THRESHOLD_": str(2**28), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
    run(PYTHON, "-P", *pytest, *paths, **threads, **heap)


def lint() -> None:
    install("test,lint")
    run(BIN / f"ruff{EXE}", "check", ".")
    run(BIN / f"ruff{EXE}", "format", "--check", ".")
    run(BIN / f"pyright{EXE}", "--pythonpath", PYTHON)
    run(BIN / f"lint-imports{EXE}")


def bench() -> None:
    install("bench")
    run(PYTHON, "benchmarks/run.py")


def pins() -> None:
    """Writes constraints.txt again, from the newest versions that fit pyproject.toml."""
    install_uv()
    wanted = ["pyproject.toml", "--extra", "test", "--extra", "lint", "--python-version", "3.11"]
    plain = ["--universal", "--no-header", "--no-annotate"]
    run(UV, "pip", "compile", "-q", *wanted, *plain, "--upgrade", "-o", "constraints.txt")


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036  (whatever Python the user has runs this file)
        sys.exit("margent needs Python 3.11 or later.")
    tasks = {task.__name__: task for task in (demo, test, lint, bench, pins)}
    name, *arguments = sys.argv[1:] or [""]
    if name not in tasks:
        sys.exit(f"Name a task: {', '.join(tasks)}.")
    os.chdir(ROOT)
    # Without cached bytecode, each of the many processes would compile its imports again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    tasks[name](*arguments)
