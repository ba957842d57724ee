"""How long users wait for each command and client call, start-up included, at two sizes.

Name a part to run it alone, such as `--study`, and add numbers for other sizes than its own,
such as `--study 100000`.
"""

import argparse
from collections import defaultdict

from commands_on_files import folder, tables, training
from commands_on_journals import records, study
from harness import scratch_folder

PARTS = {
    tables: ("spectra in the table", [120, 3000]),
    training: ("spectra in the table", [120, 3000]),
    folder: ("older files in the watched folder", [0, 30_000]),
    records: ("measurements with their frames", [20, 2000]),
    study: ("measurements in cases", [60, 20_000]),
}


def report(part, unit, sizes):
    rows = defaultdict(dict)
    for size in sizes:
        with scratch_folder() as scratch:
            for name, took_s in part(scratch, size):
                rows[name][size] = took_s
    width = max(map(len, rows))
    print(f"\n{f'{part.__name__}: seconds, by {unit}':{width}}", *(f"{n:8}" for n in sizes))
    for name, times_s in rows.items():
        cells = (f"{times_s[size]:8.3f}" if size in times_s else " " * 8 for size in sizes)
        print(f"{name:{width}}", *cells, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for part, (unit, _) in PARTS.items():
        parser.add_argument(f"--{part.__name__}", type=int, nargs="*", metavar="N", help=unit)
    asked = {name: sizes for name, sizes in vars(parser.parse_args()).items() if sizes is not None}
    for part, (unit, sizes) in PARTS.items():
        if not asked or part.__name__ in asked:
            report(part, unit, asked.get(part.__name__) or sizes)


if __name__ == "__main__":
    main()
