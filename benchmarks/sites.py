"""What the software adds to each rig's own time, from a client's request to the outcome.

Real time, against the emulators, with each daemon in a process of its own. The rigs run at once,
and a site takes about 6 s with its pause.
"""

import argparse
import multiprocessing
import random
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import islice

import numpy as np
from harness import emulated, scratch_folder, train_model
from raman_rig import needed_s

from margent.protocol import Client
from margent.protocol.commands import GetSpectrum
from margent.simulators.service import unseen_sites

RIGS = ("raman", "ftir", "qcl")


def need_s(bench, exposure):
    """The Raman rig's estimate allows for the computer. The others state the devices' times."""
    if exposure.kind == "raman":
        return needed_s(exposure)
    return bench.in_process().estimate(exposure).duration_s


def time_sites(rig, sites):
    """For each site, the client's wait and what its exposures need, in seconds."""
    rng, rows = random.Random(0), []
    with scratch_folder() as folder:
        model = train_model(rig, folder / "model")
        with (
            emulated(rig, folder, "--model", model) as (bench, served),
            Client(served.data_dir) as client,
        ):
            client.arm()
            for tissue in islice(unseen_sites(), sites):
                bench.place("air")
                bench.place(tissue)
                # Past the first health poll, so that some sites arrive during one.
                time.sleep(rng.uniform(1, 3))
                began_s = time.perf_counter()
                made = client.measure()
                took_s = time.perf_counter() - began_s
                if made.score is not None:
                    query = GetSpectrum(measurement=made.id)
                    exposures = client.request(query).body.exposures
                    rows.append((took_s, sum(need_s(bench, each) for each in exposures)))
    return np.array(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sites", type=int, default=200, help="on each rig")
    sites = parser.parse_args().sites
    print("rig    sites scored  needed s  added: median  99th percentile")
    with ProcessPoolExecutor(len(RIGS), multiprocessing.get_context("spawn")) as pool:
        for rig, rows in zip(RIGS, pool.map(time_sites, RIGS, [sites] * len(RIGS)), strict=True):
            usual, worst = np.percentile(rows[:, 0] / rows[:, 1] - 1, [50, 99])
            scored = f"{len(rows)} of {sites}"
            print(f"{rig:7}{scored:>12}{np.median(rows[:, 1]):10.2f}{usual:15.1%}{worst:17.1%}")


if __name__ == "__main__":
    main()
