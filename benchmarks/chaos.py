"""Measurements through a real daemon while its processes, devices, disk and listeners fail.

The faults come from outside: signals, the emulators, a limit on file size, a second SQLite
writer, and changes to the journal's file, after which a technician salvages it with the last
backup. Tumour is under the probe from before each fault until the daemon has recovered, so a
`non-tumour` there is the fault's doing. The seed fixes the faults and their delays. Needs Linux.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import sqlite3
import sys
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import zmq
from harness import emulated, scratch_folder, train_model, workers

from margent.acquisition import Archive, back_up, restore, salvage
from margent.classifier import load_model
from margent.protocol import (
    Client,
    Connection,
    DaemonUnavailableError,
    Measurement,
    Outcome,
    RefusedError,
    Subscriber,
    commands,
)
from margent.protocol.client import open_socket
from margent.protocol.wire import new_id
from margent.simulators import Tissue, simulate

SPEED = 200
SHARES = {
    "daemon killed": 6,
    "worker killed": 6,
    "worker frozen": 2,
    "device fault": 14,
    "disk full": 6,
    "journal locked": 2,
    "journal replaced": 1,
    "journal cut": 1,
    "journal damaged": 1,
    "subscriber stalled": 4,
}
PAGE_BYTES = 4096


def clear_sites(rig, model):
    """Sites that the model calls surely, so that its own mistakes are not laid on a fault."""
    found = []
    for fraction, sign in ((1, 1), (0, -1)):
        tissues = [Tissue(patient=900 + n, tumour_fraction=fraction) for n in range(12)]
        model_says = load_model(model).score
        margins = [sign * model_says(simulate(rig, [tissue] * 2)).mean() for tissue in tissues]
        found.append(tissues[margins.index(max(margins))])
    return found


class Faults:
    """Each is a context manager, within which the fault lasts."""

    def __init__(self, bench, served, rng):
        self.bench, self.served, self.rng = bench, served, rng
        self.listening = threading.Event()
        self.listening.set()
        self.journal = served.data_dir / "journal.sqlite3"
        self.backup = served.data_dir.with_suffix(".backup")
        self.journal_is_sound = threading.Lock()
        self.reader = None
        self.entries_lost = 0

    def back_up(self):
        """Until the harm is done, a reader keeps all newer entries in the journal's log.

        No salvage could save an entry whose only copy was in the file that is harmed.
        """
        self.reader = sqlite3.connect(f"{self.journal.as_uri()}?mode=ro", uri=True)
        self.reader.executescript("BEGIN; SELECT count(*) FROM flags")
        self.backup.unlink(missing_ok=True)
        back_up(self.served.data_dir, self.backup)

    @contextmanager
    def daemon_killed(self):
        self.served.kill()
        if self.rng.random() < 0.2:  # and once more while it starts and recovers
            self.served.launch()
            time.sleep(self.rng.uniform(0.2, 1.5))
            self.served.kill()
        yield
        self.served.start()

    @contextmanager
    def worker_killed(self, how=signal.SIGKILL):
        for worker in workers(self.served.process.pid):
            os.kill(worker, how)
        yield

    def worker_frozen(self):
        return self.worker_killed(signal.SIGSTOP)

    @contextmanager
    def device_fault(self):
        pairs = [(device, each) for device, faults in self.bench.faults.items() for each in faults]
        self.bench.inject(*self.rng.choice(pairs))
        yield
        self.bench.clear_faults()

    @contextmanager
    def disk_full(self):
        """Writes fail past a random point in the journal's log, some of them half done."""
        pid, unlimited = self.served.process.pid, resource.RLIM_INFINITY
        log_bytes = (self.served.data_dir / "journal.sqlite3-wal").stat().st_size
        limit = self.rng.choice([0, self.rng.randrange(log_bytes + 1), log_bytes + 100_000])
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (limit, unlimited))
        yield
        resource.prlimit(pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

    @contextmanager
    def journal_locked(self):
        path = self.served.data_dir / "journal.sqlite3"
        with closing(sqlite3.connect(path, timeout=60, check_same_thread=False)) as other:
            other.execute("BEGIN IMMEDIATE")
            time.sleep(self.rng.uniform(0.5, 2.5))  # the daemon gives up on a write after 1 s
            yield

    def journal_replaced(self):
        """By an older copy, as a sync tool does it."""
        older = self.served.data_dir / "older"
        return self._salvaged_after(lambda: shutil.copy(self.backup, older).replace(self.journal))

    def journal_cut(self):
        size = self.rng.choice([0, self.rng.randrange(self.journal.stat().st_size)])
        return self._salvaged_after(lambda: os.truncate(self.journal, size))

    def journal_damaged(self):
        """A flipped bit or a zeroed page, often among the newest, which the daemon is using."""
        size = self.journal.stat().st_size
        at = size - 1 - self.rng.randrange(min(size, self.rng.choice([size, 40 * PAGE_BYTES])))
        flip = self.rng.random() < 0.5

        def damage():
            with self.journal.open("r+b") as file:
                file.seek(at)
                new = bytes([file.read(1)[0] ^ 1 << at % 8]) if flip else bytes(PAGE_BYTES)
                file.seek(at if flip else at - at % PAGE_BYTES)
                file.write(new)

        return self._salvaged_after(damage)

    @contextmanager
    def _salvaged_after(self, harm):
        folder, saved = self.served.data_dir, self.backup.with_suffix(".salvaged")
        with self.journal_is_sound:
            with closing(self.reader):
                harm()
            yield
            self.served.process.terminate()
            self.served.process.wait(60)
            report = salvage(folder, saved, [self.backup])
            self.entries_lost += sum(gap.last - gap.first + 1 for gap in report.lost)
            harmed = folder.rename(folder.with_suffix(".harmed"))
            restore(saved, folder)
            shutil.copy(harmed / "daemon.log", folder)  # for the audit
            shutil.rmtree(harmed)
            saved.unlink()
        self.served.start()

    @contextmanager
    def subscriber_stalled(self):
        """Ours stops reading until the next such fault, and so does a new one for a while."""
        (self.listening.clear if self.listening.is_set() else self.listening.set)()
        found = Connection.load(self.served.data_dir / "connection.json")
        with open_socket(zmq.SUB, found, found.events) as stalled:
            stalled.subscribe(b"")
            yield


class Run:
    """Measures, and keeps everything that the daemon said for the audit."""

    def __init__(self, bench, served, rng, tumour, other):
        self.bench, self.served, self.rng = bench, served, rng
        self.tumour, self.other = tumour, other
        self.faults, self.client = Faults(bench, served, rng), Client(served.data_dir)
        self.sent, self.accepted, self.during = set(), set(), defaultdict(set)
        self.replies, self.events, self.unstored = [], [], []
        self.injected, self.refused = Counter(), Counter()
        self.lit, self.took_s = 0, 0.1
        self.last_number = None

    def measure(self, request_id=None, fault=None):
        request_id = request_id or new_id()
        self.sent.add(request_id)
        if fault:
            self.during[fault].add(request_id)
        try:
            reply = self.client.request(commands.Measure(), request_id=request_id, wait=False).body
            self.accepted.add(request_id)
            if not isinstance(reply, Measurement):
                reply = self.client.measure(request_id=request_id)  # a resend, as after a timeout
            self.replies.append(reply)
        except RefusedError as error:
            self.refused[error.code] += 1
        except DaemonUnavailableError:
            self.refused["no answer"] += 1

    def calmly(self, count):
        for _ in range(count):
            self.bench.place(self.other if len(self.sent) % 2 else self.tumour)
            began_s = time.monotonic()
            self.measure()
            self.took_s += 0.2 * (min(time.monotonic() - began_s, 1) - self.took_s)

    def through(self, name, pool):
        """Two measurements with the fault landing somewhere in the first, then two more."""
        if name in ("journal replaced", "journal cut", "journal damaged"):
            self.faults.back_up()
        self.bench.place(self.tumour)
        request_ids = [new_id(), new_id()]
        measuring = pool.submit(lambda: [self.measure(each, name) for each in request_ids])
        time.sleep(self.rng.uniform(0, 1.2) * self.took_s)
        with getattr(self.faults, name.replace(" ", "_"))():
            measuring.result()
        self.injected[name] += 1
        self.rearm()
        self.lit += self.bench.is_emitting
        for request_id in request_ids:  # an old one must not fire again; a lost one fires now
            self.measure(request_id, name)

    def rearm(self):
        give_up = time.monotonic() + 60
        while True:
            try:
                self.client.arm()
                if not (trouble := [c.detail for c in self.client.status().checks if not c.ok]):
                    return
            except (RefusedError, DaemonUnavailableError) as error:
                trouble = error
            if time.monotonic() > give_up:
                log = (self.served.data_dir / "daemon.log").read_text(encoding="utf-8")
                raise TimeoutError(
                    f"No recovery: {trouble}\nEntries lost in a salvage, which ends every "
                    f"calibration: {self.faults.entries_lost}\nThe log ends:\n{log[-2000:]}"
                )
            time.sleep(0.05)

    def listen(self, subscriber):
        """Looks up each outcome in the journal at the moment when it is heard."""
        while self.last_number is None or subscriber.last_number < self.last_number:
            self.faults.listening.wait()
            while event := subscriber.receive(0.1):
                if isinstance(heard := event[0], Measurement):
                    self.events.append(heard)
                    with (
                        self.faults.journal_is_sound,
                        Archive.open(self.served.data_dir) as archive,
                    ):
                        if archive.journal.get("outcome", heard.id) is None:
                            self.unstored.append(heard.id)
                if not self.faults.listening.is_set():
                    break

    def go(self, measurements, names):
        with Subscriber(self.served.data_dir) as subscriber, ThreadPoolExecutor(2) as pool:
            listener = pool.submit(self.listen, subscriber)
            try:
                self.rearm()
                for left, name in zip(range(len(names), 0, -1), names, strict=True):
                    self.calmly(max((measurements - len(self.accepted)) // left - 2, 1))
                    self.through(name, pool)
                self.calmly(max(measurements - len(self.accepted), 1))
                self.last_number = self.client.status().last_number
                self.faults.listening.set()
                listener.result(60)
            finally:
                self.last_number = 0
                self.faults.listening.set()
        self.client.shutdown()
        self.client.close()
        self.served.process.wait(60)


def audit(run):
    """Prints what happened, and returns the number of breaches of each promise."""
    with Archive.open(run.served.data_dir) as archive:
        entries, _ = archive.journal.verify()
        stored = list(archive.measurements())
        requests = [entry.subject for entry in archive.journal.numbered("request")]
        calls = [m.id for m in stored if m.reason is None]
        frameless = sum(archive.journal.get("frames", key) is None for key in calls)
    by_id, outcomes = {m.id: m for m in stored}, Counter(m.id for m in stored)

    def differs(told):
        kept = by_id.get(told.id)
        return kept is None or kept.model_copy(update={"notes": told.notes}) != told

    def row(name, faults, made):
        count = Counter(m.outcome for m in made)
        print(f"{name:20}{faults:>6}{len(made):8}", *(f"{count[each]:10}" for each in Outcome))

    print(f"{'':20}faults  stored", *(f"{each:>10}" for each in Outcome))
    exposed = set().union(*run.during.values())
    for name in SHARES:
        row(name, run.injected[name], [m for m in stored if m.id in run.during[name]])
    row("between faults", "", [m for m in stored if m.id not in exposed])
    row("all", run.injected.total(), stored)
    reasons = Counter(m.reason for m in stored if m.reason).most_common()
    print("\nNo result:", ", ".join(f"{reason} {count}" for reason, count in reasons))
    print("Refused:", ", ".join(f"{code} {count}" for code, count in run.refused.most_common()))
    print(f"The hash chain of {entries} entries is intact.\n")
    heard = [m.number for m in run.events]
    logs = (run.served.data_dir / "daemon.log").read_text(encoding="utf-8")
    return {
        "acknowledged and lost": len(run.accepted - by_id.keys()),
        "entries lost in a salvage": run.faults.entries_lost,
        "requests without exactly one outcome": sum(outcomes[key] != 1 for key in requests)
        + len(stored)
        - len(by_id.keys() & run.sent & set(requests)),
        "non-tumour from a fault": sum(
            m.outcome is Outcome.NON_TUMOUR for m in stored if m.id in exposed
        ),
        "published but not stored": len(run.unstored) + sum(map(differs, run.events + run.replies)),
        "missed or repeated by a subscriber": int(heard != list(range(1, len(stored) + 1))),
        "calls without their raw frames": frameless,
        "light after a recovery, or the laser lit at the end": run.lit + run.bench.source_on,
        "unexpected errors in the daemon's log": logs.count("Unexpected"),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measurements", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=200, help=f"{len(SHARES)} give one of each")
    parser.add_argument(
        "--rig", choices=("raman", "raman-usb", "wasatch", "andor", "qcl"), default="raman"
    )
    parser.add_argument("--model", type=Path, help="by default, one is trained")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    names = [*SHARES, *rng.choices([*SHARES], [*SHARES.values()], k=options.faults)]
    names = rng.sample(names[: options.faults], options.faults)
    with scratch_folder() as folder:
        model = options.model or train_model(options.rig, folder / "model")
        sites = clear_sites(options.rig, model)
        # Arming runs on scaled time, so it is renewed after each fault and lasts the longest.
        with emulated(
            options.rig,
            folder,
            "--model",
            model,
            speed=SPEED,
            timeout_s=0.5,
            safety={"arm_s": 3600},
        ) as (bench, served):
            run = Run(bench, served, rng, *sites)
            run.go(options.measurements, names)
            breaches = audit(run)
    for promise, count in breaches.items():
        print(f"{promise:52}{count:4}")
    return int(any(breaches.values()))


if __name__ == "__main__":
    sys.exit(main())
