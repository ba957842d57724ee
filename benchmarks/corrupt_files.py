"""Cuts and alters files at random, and checks that each is read or refused under a 1 GB cap.

python benchmarks/corrupt_files.py [ROUNDS [FILE...]]; without files, it takes the reference data.
"""

import os
import random
import sys
import tempfile
import time
import traceback
import warnings
from collections import Counter
from functools import cache
from pathlib import Path

# The formats whose decoders are ours.
OWN = ("jcamp", "spc", "sp", "fsm", "spe", "text-*")


@cache
def filled_places(header):
    return [at for at, byte in enumerate(header) if byte]


def spoil(content, chance):
    if chance.random() < 0.25:
        return content[: chance.randrange(len(content))]
    spoilt = bytearray(content)
    # Headers hold the counts and offsets, and many of their bytes are never zero.
    reach = chance.choice([64, 700, 4200, len(content)])
    places = filled_places(content[:reach]) if reach < 5000 else []
    for _ in range(chance.choice([1, 1, 2, 8])):
        at = (
            chance.choice(places) + chance.randrange(4)
            if places
            else chance.randrange(len(content))
        )
        spoilt[at % len(content)] = chance.choice(
            [chance.randrange(256), *b'\0\xff\x7f\x809s\n,;"-']
        )
    return bytes(spoilt)


def main(rounds, files):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each thread reserves address space
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    from margent.spectra import InputError, read

    warnings.simplefilter("error")
    ends, slowest_s = Counter(), 0.0
    with tempfile.TemporaryDirectory() as folder:
        for source in files:
            chance, content = random.Random(source.name), source.read_bytes()
            path = Path(folder) / source.name
            if source.suffix == ".hdr":
                path.with_suffix(".dat").write_bytes(source.with_suffix(".dat").read_bytes())
            for _ in range(rounds):
                path.write_bytes(spoil(content, chance))
                start = time.process_time()
                try:
                    read(path)
                    ends["read"] += 1
                except InputError as refusal:
                    ends["out of memory" if "memory" in str(refusal) else "refused"] += 1
                except Exception:  # noqa: BLE001
                    ends["crashed"] += 1
                    print(source.name, traceback.format_exc(limit=-3), file=sys.stderr)
                slowest_s = max(slowest_s, time.process_time() - start)
    for end in ("read", "refused", "out of memory", "crashed"):
        print(f"{end:14}{ends[end]:8}")
    print(f"{'slowest, s':14}{slowest_s:8.2f}")
    return bool(ends["crashed"] or ends["out of memory"])


if __name__ == "__main__":
    data = Path(os.environ.get("MARGENT_REFERENCE_DATA", "../shared/data")) / "formats"
    given = [Path(name) for name in sys.argv[2:]]
    files = given or sorted(path for kind in OWN for path in data.glob(f"{kind}/*"))
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 50, files))
