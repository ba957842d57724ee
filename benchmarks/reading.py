"""Reads and writes tables beside pandas, and at ten times the rows.

Each figure comes from a fresh process; memory is the growth of its peak (Linux only).
python benchmarks/reading.py [ROWS]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from margent.spectra import Spectra, write_table

POINTS = 1626
TIMER = """
import re, sys, time
{setup}
def peak():
    if sys.platform != "linux":
        return float("nan")
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
before, start = peak(), time.process_time()
{work}
print(time.process_time() - start, peak() - before)
"""
OURS = "from margent.spectra import read, write_table"


def measure(setup, work, path, repeats=3):
    script = TIMER.format(setup=f"path = {str(path)!r}\n{setup}", work=work)
    runs = (subprocess.check_output([sys.executable, "-c", script]) for _ in range(repeats))
    return min(tuple(map(float, output.split())) for output in runs)


def make_table(path, rows, copies=1, decimals=6):
    y = np.random.default_rng(0).random((rows, POINTS)).round(decimals)
    patients = [f"P{row // 20}" for row in range(rows)]
    x = 750 + 2.0 * np.arange(POINTS)
    write_table(Spectra(x, y, patients=patients, labels=["tumour"] * rows), path)
    body = path.read_bytes().partition(b"\n")[2]
    with path.open("ab") as file:
        file.writelines([body] * (copies - 1))


def main(rows):
    def report(name, ours, theirs=None):
        peer = f"{theirs[0]:10.2f}{theirs[1]:8.0f}{theirs[0] / ours[0]:7.1f}x" if theirs else ""
        print(f"{name:34}{ours[0]:8.2f}{ours[1]:8.0f}{peer}", flush=True)

    print(f"{'':34}{'CPU s':>8}{'MB':>8}{'pandas s':>10}{'MB':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"

        def compare(name, options=""):
            theirs = measure("import pandas", f"pandas.read_csv(path{options})", path)
            report(name, measure(OURS, "read(path)", path), theirs)

        make_table(path, rows, decimals=17)
        compare(f"read {rows:,} rows, 17 digits")
        make_table(path, rows)
        compare(f"read {rows:,} rows, 6 decimals")
        ours = measure(f"{OURS}; s = read(path)", "write_table(s, path + '.out')", path, 1)
        setup = "import pandas; f = pandas.read_csv(path)"
        report(f"write {rows:,} rows", ours, measure(setup, "f.to_csv(path + '.out')", path, 1))
        path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        compare("  read with ; and decimal commas", ", sep=';', decimal=','")
        make_table(path, rows, copies=10)
        report(f"read {10 * rows:,} rows, 6 decimals", measure(OURS, "read(path)", path, 1))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000)
