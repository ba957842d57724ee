import hashlib
from concurrent.futures import Future
from contextlib import ExitStack

import numpy as np
import pytest

from margent.acquisition import Daemon, Settings
from margent.acquisition.measuring.worker_supervisor import WorkerSupervisor
from margent.protocol import Client, ModelCard, Outcome, Reason, Verdict, study
from margent.simulators import Replay
from margent.spectra import Spectra

VERDICTS = {
    "T": Verdict(outcome=Outcome.TUMOUR, score=3),
    "N": Verdict(outcome=Outcome.NON_TUMOUR, score=-3),
    "?": Verdict(outcome=Outcome.UNCERTAIN, score=0.1),
    "x": Verdict.no_result(Reason.BLOOD, score=-1),
}


class Theatre:
    """The real daemon and client, with each call dictated by the test instead of a worker."""

    def __init__(self, folder, monkeypatch):
        self.folder, self.script, self.running = folder, [], ExitStack()
        monkeypatch.setattr(WorkerSupervisor, "_load", lambda _, file, keep: self._card(file))
        monkeypatch.setattr(WorkerSupervisor, "_supervise", lambda _: None)
        monkeypatch.setattr(WorkerSupervisor, "score", lambda *_: self._next_verdict())
        self.client = Client(folder)
        self.restart()

    def restart(self, **service):
        self.running.close()
        noise = np.random.default_rng(0).random((500, 20))
        rig = Replay(Spectra(np.linspace(800, 1800, 20), noise, modality="raman"))
        settings = Settings(rig=rig.settings, service=service)
        self.daemon = self.running.enter_context(Daemon(settings, self.folder, spectrometer=rig))

    def ask(self, command, arrays=None):
        return self.client.request(command, arrays).body

    def add_model(self, name="first", *, activate=True):
        file = {"file": np.frombuffer(name.encode(), np.uint8)}
        key = self.ask(study.AddModel(name=name), file).card.hash
        if activate:
            self.ask(study.ApproveModel(model=key, by="study lead"))
            self.ask(study.ActivateModel(model=key))
        return key

    def open(self, case="007", patient="P-1", sites_per_face=1, **about):
        plan = study.SpecimenPlan(sites_per_face=sites_per_face)
        self.ask(study.OpenCase(case=case, patient=patient, operator="tech", plan=plan, **about))

    @property
    def place(self):
        return self.client.status().case.next_place

    def press(self, calls):
        """One press per letter of VERDICTS."""
        self.script[:] = calls
        return [self.client.measure(self.place) for _ in calls]

    def label(self, diagnoses, **options):
        """Imports pairs of a measurement and its diagnosis."""
        rows = [
            study.LabelRow(line=line, case=made.site.case, site=made.site.code, diagnosis=diagnosis)
            for line, (made, diagnosis) in enumerate(diagnoses, start=2)
        ]
        return self.ask(study.ImportLabels(rows=rows, **{"dry_run": False, **options}))

    def summary(self, case="007"):
        return self.ask(study.GetCase(case=case))

    def faces(self, specimen=0):
        return [face.state for face in self.summary().specimens[specimen].faces]

    def _next_verdict(self):
        future = Future()
        future.set_result(VERDICTS[self.script.pop(0)])
        return future

    @staticmethod
    def _card(file):
        return ModelCard(
            hash=hashlib.sha256(file).hexdigest(),
            method="scripted",
            modality="raman",
            wavenumbers_cm1=(800, 1800),
            simulated=True,
            assume_independent=file == b"no ids",
            validation={"sites_per_face": 1},
        )


@pytest.fixture
def theatre(margent, monkeypatch):
    made = Theatre(margent.data_dir, monkeypatch)
    yield made
    made.client.close()
    made.running.close()
