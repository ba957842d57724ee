"""Two surgeon's pages on one daemon always agree, on a Raman and on an infrared rig."""

from concurrent.futures import Future
from hashlib import sha256
from itertools import count

import numpy as np
import pytest
from playwright.sync_api import expect

from margent.acquisition.measuring.worker_supervisor import WorkerSupervisor
from margent.cli.operate.console import open_console
from margent.protocol import Check, ModelCard, Outcome, Reason, Verdict, study
from margent.simulators import SimulatedService, Tissue

from .screens import Surgeon, watched_context

VERDICTS = {
    "tumour": Verdict(outcome=Outcome.TUMOUR, score=3),
    "non-tumour": Verdict(outcome=Outcome.NON_TUMOUR, score=-3),
    "uncertain": Verdict(outcome=Outcome.UNCERTAIN, score=0),
    "no-result": Verdict.no_result(Reason.BLOOD, "It looks like blood. Rinse it off and repeat."),
}
RECORD_NOTES = """() => {
    window.notes = [];
    OscillatorNode.prototype.start = function () { notes.push(this.frequency.value); };
    OscillatorNode.prototype.stop = () => {};
}"""


class Room:
    """The pedal's screen and the wall's. The test dictates each call."""

    def __init__(self, rig, console, context):
        self.rig, self.client, self._numbers = rig, rig.client, count(1)
        self.screens = [Surgeon(context, console.invite("/surgeon")) for _ in range(2)]
        self.pedal, self.wall = self.screens
        self.verdict = Future()

    def open_case(self, **fields):
        self.case = f"C{next(self._numbers)}"
        given = {"plan": study.SpecimenPlan(sites_per_face=1), **fields}
        self.client.request(study.OpenCase(case=self.case, patient="P", operator="o", **given))
        self.client.arm(excised=True)
        self.next_is("site 1")

    def both(self, selector, text):
        for screen in self.screens:
            expect(screen.page.locator(selector)).to_contain_text(text)

    def next_is(self, text):
        self.both("#next", text)

    def show(self, state):
        for screen in self.screens:
            screen.shows(state)

    def press(self):
        """With the press for the tip check first, on a rig that needs one."""
        self.verdict = Future()
        if any(p.single_use and not p.check.ok for p in self.client.status().procedures):
            self.pedal.press()
            self.both("#stage", "The tip is clean")
        self.pedal.press()

    def measure(self, call):
        self.press()
        self.show("lift")
        self.verdict.set_result(VERDICTS[call])
        self.show(call)
        return self.client.status().press.measurement

    def restart(self):
        self.rig.restart()
        self.show("unconfirmed")
        self.wall.fill({"Patient's study code": "P"})
        self.wall.click("Confirm")


@pytest.fixture(scope="module", params=["raman", "ftir"])
def built_room(request, browser, tmp_path_factory):
    kind, folder = request.param, tmp_path_factory.mktemp("room")
    card = ModelCard(
        hash="",
        method="told",
        modality=kind,
        wavenumbers_cm1=(),
        simulated=True,
        assume_independent=False,
    )

    def load(_, file, keep):
        return card.model_copy(update={"hash": sha256(file).hexdigest(), "living": True})

    with (
        pytest.MonkeyPatch.context() as patch,
        SimulatedService(kind, folder, in_process=True) as rig,
        open_console(folder) as console,
        watched_context(browser) as context,
    ):
        patch.setattr(WorkerSupervisor, "_load", load)
        patch.setattr(WorkerSupervisor, "_supervise", lambda _: None)
        patch.setattr(WorkerSupervisor, "check", lambda _: Check(name="model", ok=True))
        patch.setattr(WorkerSupervisor, "score", lambda *_: room.verdict)
        file = {"file": np.ones(1, np.uint8)}
        key = rig.client.request(study.AddModel(name="told"), file).body.card.hash
        rig.client.request(study.ApproveModel(model=key, by="approver"))
        rig.client.request(study.ActivateModel(model=key))
        rig.place(Tissue())
        room = Room(rig, console, context)
        yield room


@pytest.fixture
def room(built_room):
    yield built_room
    if not built_room.verdict.done():
        built_room.verdict.set_result(VERDICTS["no-result"])
    if case := built_room.client.status().case:
        built_room.client.request(study.CloseCase(case=case.case))
    built_room.show("no-case")


def test_a_repeat_outlasts_a_failure_and_follows_every_screen_and_correction(room):
    room.open_case()
    room.measure("non-tumour")
    room.wall.click("Repeat site 1")
    room.next_is("Again: A superior, site 1")
    room.measure("no-result")
    room.both("#stage .action", "Rinse off the blood and repeat")
    expect(room.wall.stage.locator(".detail")).to_have_text("It looks like blood.")
    room.next_is("Again: A superior, site 1")
    assert room.measure("tumour").site.face == "superior"
    room.both(".face[data-face=superior]", "Positive")
    room.both(".face[data-face=inferior]", "Not measured")

    room.pedal.click("Repeat site 1")
    room.next_is("Again")
    room.wall.face("lateral").click()
    room.next_is("Next: A lateral, site 2")
    assert room.measure("uncertain").site.face == "lateral"

    move = {"specimen": "A", "face": "medial", "by": "o", "reason": "misheard"}
    room.client.request(study.CorrectSite(case=room.case, number=2, **move))
    room.both("#stage", "A medial, site 2")
    room.wall.click("Repeat site 2")
    room.next_is("Again: A medial, site 2")
    assert room.measure("non-tumour").site.face == "medial"


def test_a_restart_keeps_the_place_and_its_dose_rule_and_tells_of_the_lost_measurement(room):
    room.open_case(plan=study.SpecimenPlan(kind="cavity", sites_per_face=1))
    room.client.request(study.AddSpecimen(case=room.case))
    room.both("#tissue", "Excised tissue")
    room.client.request(study.SelectFace(case=room.case, specimen="A", face="anterior"))
    room.next_is("A anterior, site 1")
    room.press()
    room.show("lift")
    room.verdict.set_result(Verdict.no_result(Reason.INTERRUPTED, "The service ended."))
    room.restart()
    room.show("no-result")
    room.both("#stage", "A anterior, site 1")
    room.next_is("A anterior, site 1")
    room.both("#tissue", "Living tissue")
    room.client.arm()
    room.rig.clock.skip(20)  # for the dose
    made = room.measure("non-tumour")
    assert (made.site.specimen, made.site.face, made.living) == ("A", "anterior", True)


def test_a_refusal_and_a_reloaded_screen_show_what_the_other_shows(room):
    room.open_case()
    room.press()
    room.show("lift")
    room.wall.page.reload()
    room.wall.shows("lift")
    room.verdict.set_result(VERDICTS["non-tumour"])
    room.show("non-tumour")
    if room.client.status().instrument.source:
        room.client.stop()
        room.pedal.press("blocked")
        room.both("#stage .action", "Arm the laser")
        room.wall.click("Arm laser", room.wall.page.locator("#next"))
        room.show("ready")  # the advice goes with its cause
    else:
        room.rig.clock.skip(7200)
        room.next_is("Not ready. Take a new background")
        room.pedal.page.keyboard.press("Space")
        room.show("no-result")
        room.both("#stage .action", "Take a new background")
        room.client.run_procedure("background")
        room.show("tip-due")


@pytest.mark.parametrize("built_room", ["raman"], indirect=True)
def test_each_outcome_sounds_its_own_tune_on_every_screen(room):
    room.open_case()
    room.wall.page.locator("footer p").click()  # a browser is silent until it is touched
    tunes = {
        "tumour": [988] * 4,
        "non-tumour": [392],
        "uncertain": [587, 698] * 2,
        "no-result": [311, 208],
    }
    for call, tune in tunes.items():
        for screen in room.screens:
            screen.page.evaluate(RECORD_NOTES)
        room.measure(call)
        for screen in room.screens:
            notes = screen.page.evaluate("notes")
            assert notes[-len(tune) - 1 :] == [780, *tune]  # "lift now", then the result
