"""What the daemon's benchmarks share: a small model, and `margent` as a process of its own."""

import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path

import psutil

from margent import classifier, simulators
from margent.acquisition import Settings
from margent.protocol import Client, DaemonUnavailableError

MARGENT = (sys.executable, "-m", "margent.cli")


@contextmanager
def scratch_folder():
    with tempfile.TemporaryDirectory(prefix="margent-") as folder:
        yield Path(folder)


def train_model(rig, path):
    spectra = simulators.simulate(rig, simulators.cohort(30))
    labels = {"tumour": ["tumour"], "non_tumour": ["non-tumour"]}
    classifier.train(spectra, modality=spectra.modality, method="pca-lda", jobs=1, **labels).save(
        path
    )
    return path


def timed_s(work, *arguments):
    began_s = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began_s


def run(line, folder, typed=""):
    """A command line in that folder, whose data folder is `data`."""
    env = {**os.environ, "MARGENT_DATA_DIR": str(folder / "data")}
    argv = [*MARGENT, *shlex.split(line)]
    done = subprocess.run(argv, input=typed.encode(), cwd=folder, env=env, capture_output=True)
    assert done.returncode == 0, (line, done.stderr)


def timed_lines(lines, folder, **values):
    """Yields each line and its seconds. `values` fill its braces."""
    for line in lines:
        yield line, timed_s(run, line.format(**values), folder)


def wait_until(condition, seconds=120):
    give_up = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > give_up:
            raise TimeoutError(f"Waited {seconds} s in vain.")
        time.sleep(0.002)
    return result


def workers(pid):
    """The scoring workers of the daemon in that process."""
    found = []
    for child in psutil.Process(pid).children():
        with suppress(psutil.NoSuchProcess):
            found += [child.pid] * ("margent.classifier.worker" in child.cmdline())
    return found


class Served:
    """`margent serve` or `start` with these arguments, which may be killed and started again."""

    def __init__(self, data_dir, *arguments, command="serve"):
        self.data_dir = data_dir
        self.output = data_dir.with_suffix(".out")
        self._has_pages = command == "start"
        self._argv = [*MARGENT, command, "--data-dir", data_dir, *arguments]
        self._argv += ["--no-browser"] * self._has_pages
        self.process = None

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *exception):
        self.kill()

    def launch(self):
        with self.output.open("ab") as output:
            self.process = subprocess.Popen(self._argv, stdout=output, stderr=output)

    def start(self):
        self.launch()
        wait_until(self._answers)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _answers(self):
        if self.process.poll() is not None:
            raise RuntimeError(self.output.read_text(encoding="utf-8")[-2000:])
        if self._has_pages:
            return self._page_answers()
        try:
            with Client(self.data_dir) as client:
                return client.status()
        except DaemonUnavailableError:
            return None

    def _page_answers(self):
        if not (address := re.search(rb"http://(\S+:\d+)/", self.output.read_bytes())):
            return False
        with closing(HTTPConnection(address[1].decode())) as page:
            page.request("GET", "/")
            return page.getresponse().status == 200


@contextmanager
def emulated(rig, folder, *arguments, speed=1, timeout_s=None, **tables):
    """Gives (bench, served): a calibrated rig's emulators here, and its daemon in another process.

    `timeout_s` is how long the drivers wait for a mute device.
    """
    tables["service"] = {"time_scale": speed, **tables.get("service", {})}
    data_dir, config = folder / "data", folder / "rig.toml"
    with simulators.SimulatedService(rig, data_dir, speed=speed, **tables) as service:
        service.daemon.close()
        settings = service.settings.model_dump()
        for device in settings["rig"].values():
            if timeout_s and isinstance(device, dict):
                device["timeout_s"] = timeout_s
        Settings.model_validate(settings).save(config)
        with Served(data_dir, "--config", config, *arguments) as served:
            yield service.bench, served
