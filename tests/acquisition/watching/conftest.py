import itertools
import sys
import time
from contextlib import ExitStack

import numpy as np
import pytest

from margent.acquisition import Daemon, Settings
from margent.protocol import Client, commands, study

X = np.arange(600.0, 1800.0, 4.0)


class Watched:
    """A daemon that watches a folder, and a program that saves in it."""

    def __init__(self, root, until):
        self.folder, self.data_dir, self._until = root / "saved", root / "data", until
        self.folder.mkdir()
        self.running, self._seeds = ExitStack(), itertools.count()

    def start(self, model=None, technique=None, **rig):
        self.running.close()
        rig = {"type": "folder", "folder": self.folder, "modality": "raman", "settle_s": 0.15} | rig
        settings = Settings.model_validate({"rig": rig, "technique": technique or {}})
        self.daemon = self.running.enter_context(Daemon(settings, self.data_dir, model=model))
        self.client = self.running.enter_context(Client(self.data_dir))
        return self

    def values(self):
        noise = np.random.default_rng(next(self._seeds)).normal(0, 20, X.size)
        return 1000 + 3000 * np.exp(-(((X - 1450) / 30) ** 2)) + noise

    def text(self, y=None, separator=",", decimals=4):
        rows = zip(X, self.values() if y is None else y, strict=True)
        return "".join(f"{x:g}{separator}{y:.{decimals}f}\n" for x, y in rows).encode()

    def save(self, name, content=None):
        (path := self.folder / name).write_bytes(self.text() if content is None else content)
        return path

    def made(self, count):
        """All measurements, once there are exactly so many."""
        self._until(lambda: self.client.status().last_number >= count)
        found = self.client.request(commands.ListMeasurements()).body.measurements
        assert len(found) == count, [(each.sample_id, each.reason) for each in found]
        self.pause()
        return found

    def open_case(self, case="C1", patient="P-0451"):
        plan = study.SpecimenPlan(sites_per_face=3)
        self.client.request(study.OpenCase(case=case, patient=patient, operator="op", plan=plan))
        self.pause()
        return self

    def pause(self):
        """Wine sends events late, so there a scan must first see that the site has changed."""
        if sys.platform == "win32":
            time.sleep(0.7)


@pytest.fixture
def watched(tmp_path, until, monkeypatch):
    monkeypatch.setattr("margent.acquisition.watching.receiver.PATIENCE_S", 0.8)
    watching = Watched(tmp_path, until)
    with watching.running:
        yield watching
