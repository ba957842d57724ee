import re
import threading
from concurrent.futures import Future
from queue import Queue

import pytest
from playwright.sync_api import expect

from margent.acquisition import Daemon
from margent.acquisition.measuring.worker_supervisor import WorkerSupervisor
from margent.cli.operate.console import open_console
from margent.protocol import Measurement, study
from margent.simulators import Tissue

from .screens import Surgeon

RECORD_STATES = """() => {
    const stage = document.getElementById("stage");
    window.states = [];
    new MutationObserver(() => states.at(-1) === stage.dataset.state
        || states.push(stage.dataset.state)).observe(stage, {attributes: true});
}"""
RECORD_NOTES = """() => {
    window.notes = [];
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (at) {
        notes.push(this.frequency.value);
        start.call(this, at);
    };
}"""


@pytest.fixture
def held_scores(monkeypatch):
    """No score arrives until this is set."""
    release, score = threading.Event(), WorkerSupervisor.score

    def held(*arguments):
        late, real = Future(), score(*arguments)
        threading.Thread(target=lambda: release.wait(60) and late.set_result(real.result())).start()
        return late

    monkeypatch.setattr(WorkerSupervisor, "score", held)
    yield release
    release.set()


def test_each_result_has_its_own_word_shape_and_sound(theatre, surgeon):
    theatre.open_case()
    screen, seen = surgeon(), {}
    screen.page.evaluate(RECORD_NOTES)
    screen.page.wait_for_timeout(400)  # the page starts its audio a moment after it loads
    expect(screen.page.get_by_text("Simulated data")).to_be_visible()
    samples = {
        "non-tumour": theatre.healthy,
        "tumour": theatre.tumour,
        "no-result": Tissue(air_gap=1),
    }
    for state, sample in samples.items():
        theatre.rig.place(sample)
        screen.press()
        screen.shows(state)
        seen[state] = (
            screen.stage.locator("h1").inner_text(),
            screen.stage.locator("use").get_attribute("href"),
            tuple(screen.page.evaluate("notes.splice(0)")),
        )
    assert [word for word, _, _ in seen.values()] == ["No tumour detected", "Tumour", "No result"]
    assert all(len(set(signs)) == 3 for signs in zip(*seen.values(), strict=True))
    expect(screen.stage.locator(".action")).to_have_text("Press the probe to the tissue and repeat")
    expect(screen.page.locator("#next")).to_contain_text("A medial, site 3")  # it did not advance


def test_a_press_clears_the_result_and_the_site_cannot_change_meanwhile(
    theatre, surgeon, held_scores
):
    theatre.open_case()
    screen = surgeon()
    held_scores.set()
    screen.press()
    screen.shows("non-tumour")
    held_scores.clear()
    theatre.rig.place(theatre.tumour)
    screen.press()
    expect(screen.stage).not_to_contain_text("No tumour")
    screen.shows("lift")
    screen.face("posterior").click()
    expect(screen.page.locator("#toast")).to_contain_text("busy")
    screen.page.keyboard.press("Space")
    held_scores.set()
    screen.shows("tumour")
    expect(screen.stage).to_contain_text("A inferior, site 2")
    expect(screen.face("inferior")).to_have_attribute("data-state", "positive")
    assert theatre.next_place.number == 3


def test_the_page_says_hold_still_from_before_the_first_light_until_after_the_last(
    theatre, surgeon, monkeypatch
):
    spectrometer, reached, go_on = theatre.rig.daemon._rig.spectrometer, Queue(), Queue()
    acquire = spectrometer.acquire

    def pausing(exposure, stop):
        reached.put(True)
        go_on.get(timeout=30)
        frames = acquire(exposure, stop)
        reached.put(True)
        go_on.get(timeout=30)
        return frames

    monkeypatch.setattr(spectrometer, "acquire", pausing)
    monkeypatch.setattr("margent.acquisition.instrument.exposure_guard.MAX_DELAY_S", 30)
    theatre.open_case()
    screen = surgeon()
    screen.press()
    for _ in ("before the scout", "after it", "before the frames", "after them"):
        reached.get(timeout=30)
        assert theatre.client.status().press.phase == "hold"
        expect(screen.stage.locator("h1")).to_have_text("Hold still")
        go_on.put(True)
    screen.shows("non-tumour")


def test_a_result_after_the_deadline_is_never_shown(theatre, surgeon, held_scores, monkeypatch):
    """Screens are given less time than the daemon keeps, as if its disk had stalled."""
    monkeypatch.setattr("margent.acquisition.measuring.presses._GRACE_S", -9.7)
    theatre.open_case()
    screen = surgeon()
    screen.press()
    expect(screen.stage).to_contain_text("No answer came in time")
    screen.page.evaluate(RECORD_STATES)
    held_scores.set()
    expect(screen.face("superior")).to_have_attribute("data-state", "none-detected")
    assert "non-tumour" not in screen.page.evaluate("states")


def test_a_call_that_arrives_void_is_no_result(theatre, surgeon, monkeypatch):
    def voided(measurement):
        return measurement.model_copy(update={"void": "Stored after the deadline"})

    monkeypatch.setattr(Measurement, "shown", voided)
    theatre.open_case()
    screen = surgeon()
    screen.press()
    screen.shows("no-result")
    expect(screen.stage).to_contain_text("Stored after the deadline")


def test_the_page_blanks_when_the_daemon_freezes(theatre, context, monkeypatch):
    context.clock.install()
    theatre.open_case()
    screen = Surgeon(context, theatre.console.invite("/surgeon"))
    screen.press()
    screen.shows("non-tumour")
    frozen, thawed, status = threading.Event(), threading.Event(), Daemon.status

    def hang(daemon):
        frozen.set()
        thawed.wait(30)
        return status(daemon)

    monkeypatch.setattr(Daemon, "status", hang)
    assert frozen.wait(30)
    screen.page.wait_for_timeout(300)  # for the last heartbeat to arrive
    context.clock.pause_at(screen.page.evaluate("Date.now()") / 1000 + 1.7)
    try:
        screen.shows("unavailable")
        assert "detected" not in screen.page.locator("main").inner_text()
        expect(screen.page.locator("#laser")).to_have_text("Laser state unknown")
    finally:
        thawed.set()
    context.clock.resume()
    screen.shows("ready")  # and the old result does not come back


def test_events_that_piled_up_while_the_page_hung_are_not_live(theatre, surgeon):
    theatre.open_case()
    screen = surgeon()
    screen.ready()
    screen.page.evaluate(RECORD_STATES)
    with screen.page.expect_event("dialog") as hanging:
        screen.page.evaluate("setTimeout(alert)")
    theatre.measure(theatre.healthy)
    threading.Event().wait(2)
    hanging.value.dismiss()
    expect(screen.face("superior")).to_have_attribute("data-state", "none-detected")
    assert "non-tumour" not in screen.page.evaluate("states")


def test_no_face_reads_clear_without_its_sites_and_a_positive_stays(theatre, surgeon):
    case = theatre.open_case()
    for _ in range(4):
        theatre.measure(theatre.healthy)
    screen = surgeon()
    theatre.rig.place(theatre.tumour)
    screen.press()
    screen.click("Repeat site 5")
    theatre.rig.place(theatre.healthy)
    screen.press()
    screen.shows("non-tumour")
    expect(screen.stage).to_contain_text("A anterior, site 5")
    expect(screen.face("superior")).to_contain_text("None detectedat 1 site")
    expect(screen.face("anterior")).to_contain_text("Positive")
    expect(screen.face("posterior")).to_contain_text("Not measured")

    screen.click("Re-excision")
    screen.answer({}, "Add re-excision")
    expect(screen.page.locator("#specimen h2")).to_have_text("B: re-excision of A anterior")
    screen.press()
    expect(screen.face("new margin")).to_have_attribute("data-state", "none-detected")
    expect(screen.page.locator(".others")).to_contain_text("Specimen A · 1 positive")
    assert "clear " not in screen.page.locator("main").inner_text().lower()

    screen.click("Close case")
    expect(screen.page.get_by_role("dialog")).to_contain_text("A posterior: not measured")
    screen.press()  # the pedal must not answer the question
    screen.ready()
    assert theatre.client.status().case.case == case
    screen.answer({}, "Close the case")
    screen.shows("no-case")
    assert case not in screen.page.locator("main").inner_text()


def test_a_held_or_bouncing_pedal_measures_once(theatre, surgeon):
    theatre.open_case()
    screen = surgeon()
    screen.page.locator("#stop").focus()  # the pedal must not click the focused button
    screen.ready()
    screen.page.keyboard.down("Space")
    screen.shows("non-tumour")
    screen.ready()
    screen.page.keyboard.down("Space")  # the keyboard's own repeat
    screen.page.keyboard.up("Space")
    screen.ready()
    assert theatre.next_place.number == 2
    assert theatre.client.status().armed
    # A pedal that chatters for longer than a measurement takes.
    screen.page.evaluate("""async () => {
        const began = performance.now();
        for (let n = 0; n < 30; n++) {
            const event = new KeyboardEvent(n % 2 ? "keyup" : "keydown", {code: "Space"});
            Object.defineProperty(event, "timeStamp", {value: began + 30 * n});
            dispatchEvent(event);
            await new Promise((resolve) => setTimeout(resolve, 30));
        }
    }""")
    expect(screen.stage).to_contain_text("site 2")
    screen.ready()
    assert theatre.next_place.number == 3


def test_another_pedal_key_can_be_learnt(theatre, surgeon):
    theatre.open_case()
    screen = surgeon()
    screen.ready()
    screen.click("Pedal key: Space")
    screen.page.keyboard.press("b")
    screen.ready()
    assert theatre.next_place.number == 1
    screen.page.keyboard.press("b")
    screen.shows("non-tumour")
    screen.click("Pedal key: B")
    screen.page.keyboard.press("Space")
    expect(screen.page.locator("#pedal-key")).to_have_text("Pedal key: Space")


def test_a_press_on_a_stale_screen_is_refused(theatre, surgeon):
    case = theatre.open_case()
    screen = surgeon()

    def overtake(route):
        if route.request.post_data_json["type"] == "measure":
            theatre.client.request(study.SelectFace(case=case, specimen="A", face="lateral"))
        route.continue_()

    before = theatre.client.status().last_number
    screen.page.route("**/api/command", overtake)
    screen.press()
    screen.shows("no-result")
    expect(screen.stage).to_contain_text("Check the next site and press again")
    expect(screen.page.locator("#next")).to_contain_text("A lateral, site 1")
    assert theatre.client.status().last_number == before
    screen.page.unroute_all()


def test_after_a_restart_the_pedal_waits_for_the_patient_to_be_confirmed(theatre, surgeon):
    theatre.open_case()
    screen = surgeon()
    screen.press()
    screen.shows("non-tumour")
    theatre.rig.restart()
    theatre.client.arm()
    screen.shows("unconfirmed")
    screen.page.keyboard.press("Space")
    screen.fill({"Patient's study code": "7"})
    screen.click("Confirm")
    expect(screen.stage).to_contain_text("type it again")
    screen.fill({"Patient's study code": "007"})
    screen.click("Confirm")
    screen.shows("ready")
    expect(screen.face("superior")).to_have_attribute("data-state", "none-detected")
    assert theatre.next_place.number == 2


def test_a_blind_case_shows_no_call_anywhere(theatre, surgeon):
    theatre.open_case(blind=True)
    theatre.rig.place(theatre.tumour)
    screen = surgeon()
    screen.press()
    screen.shows("recorded")
    expect(screen.face("superior")).to_have_attribute("data-state", "collected")
    report = screen.report(screen.page.get_by_role("link", name="Report"))
    expect(report.get_by_role("cell", name="Tumour", exact=True)).to_have_count(0)
    expect(report.get_by_role("cell", name="Recorded", exact=True)).to_have_count(1)
    report.close()


def test_the_pedal_checks_an_infrared_tip_before_each_site(simulated_rig, context):
    rig = simulated_rig("ftir", in_process=True, speed=1)
    rig.client.request(study.OpenCase(case="IR", patient="P", operator="op"))
    with open_console(rig.data_dir) as console:
        screen = Surgeon(context, console.invite("/surgeon"))
        screen.shows("tip-due")
        screen.press()
        screen.shows("ready")
        assert rig.client.status().last_number == 0
        screen.press()
        screen.shows("recorded")
        expect(screen.page.locator("#next")).to_contain_text("Wipe the tip")


def test_the_demo_measures_the_spot_that_is_clicked(theatre, context, demo_console):
    theatre.open_case()
    screen = Surgeon(context, demo_console.invite("/surgeon"))
    screen.ready()
    screen.page.locator("#picker .blood").click(force=True)
    screen.shows("no-result")
    for each in (screen, Surgeon(context, demo_console.invite("/surgeon"))):
        expect(each.page.locator("#picker")).to_contain_text("under the probe: blood")
    screen.ready()
    screen.page.locator("#picker .tumour").click(force=True)
    expect(screen.stage).to_have_attribute("data-state", re.compile("^(tumour|uncertain)$"))
    assert theatre.rig.sample.tumour_fraction == 1
