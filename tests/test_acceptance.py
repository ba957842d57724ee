"""From an empty folder to a printed margin check, in Chromium, with the real drivers and worker."""

import csv
import io
import json
import os
import re
import signal
import subprocess

import pytest
from playwright.sync_api import expect

from margent.protocol import study
from margent.simulators import Tissue

from .console.screens import Surgeon, Technician, chromium, watched_context

PATIENTS = 16
NEW_PATIENT = 117
"""The noise varies with timing. Most patients' clean sites lie so near so small a model's threshold
that it sometimes clears none. This one's did not in 50 studies."""
SPEED = 20
RESULTS = re.compile("^(tumour|non-tumour|uncertain|no-result)$")


@pytest.fixture
def context():
    with chromium() as browser, watched_context(browser) as opened:
        yield opened


@pytest.fixture
def rig(simulated_rig, margent):
    options = {"data_dir": margent.data_dir, "prepare": False, "safety": {"arm_s": 3600}}
    return simulated_rig("raman", speed=SPEED, **options)


@pytest.fixture
def address(margent):
    argv = margent.argv("console", "--no-browser", "--json")
    with subprocess.Popen(argv, env=margent.env, stdout=subprocess.PIPE) as console:
        try:
            yield json.loads(console.stdout.readline())["address"]
        finally:
            console.terminate()


@pytest.mark.timeout(600)
def test_from_an_empty_folder_to_a_printed_margin_check(
    context, rig, address, margent_here, tmp_path
):
    technician = Technician(context, address)
    calibrate(technician)
    diagnoses = collect(technician, rig)
    import_labels(technician, diagnoses)
    technician.tab("Cases").get_by_label("Organ").fill("stomach")
    train_and_approve(technician)

    form = technician.tab("Cases")
    expect(form.get_by_label("Score each site")).to_be_checked()
    expect(form.get_by_label("Organ")).to_have_value("stomach")  # a new model wipes nothing typed
    technician.open_case("OP-1", "0100", **{"Sites on each face": "1"})
    surgeon = Surgeon(context, address.partition("#")[0] + "surgeon")
    shown = check_specimen(surgeon, rig)
    stored = [m.outcome for m in rig.client.measurements() if m.site.case == "OP-1"]
    assert shown == stored
    print_report(surgeon, rig)

    replayed = margent_here.json("replay")
    assert replayed["different"] == 0
    assert replayed["same"] >= len(diagnoses) + len(study.FACES)

    key, restored = rig.client.status().model.hash, ("--data-dir", tmp_path / "restored")
    margent_here.json("backup", backup := tmp_path / "backup")
    margent_here.json("restore", backup, *restored)
    margent_here.json("model", "save", key, "--report", kept := tmp_path / "kept.html", *restored)
    assert f"{PATIENTS} patients" in kept.read_text(encoding="utf-8")


def calibrate(technician):
    verdict = technician.page.locator("#verdict")
    expect(verdict).to_have_text("Not ready")
    technician.click("Arm laser")
    expect(technician.run_procedure("calibration")).to_contain_text("Valid until")
    expect(verdict).to_have_text("Ready for the bench only")
    expect(technician.run_procedure("daily-check")).to_contain_text("Valid until")
    expect(verdict).to_have_text("Ready")


def collect(technician, rig):
    """One patient on the page, across a restart, and the others by script. Gives the truth."""
    page, tissues = technician.page, []

    def place(patient, site):
        tissues.append(Tissue(patient=patient, site=site, tumour_fraction=site % 2))
        rig.place(tissues[-1])

    def measure_on_the_page(site):
        place(0, site)
        technician.tab("Measure")
        technician.click(f"Measure A superior, site {site + 1}")
        expect(page.locator("#records tbody tr")).to_have_count(site + 1)

    technician.open_case("000", "000")
    measure_on_the_page(0)
    rig.restart()
    expect(technician.tab("Cases")).to_contain_text("Confirm the patient")
    technician.fill({"Patient's study code": "000"})
    technician.click("Confirm")
    technician.click("Arm laser")
    measure_on_the_page(1)
    technician.tab("Cases")
    technician.click("Close case")
    technician.answer({}, "Close the case")

    for patient in range(1, PATIENTS):
        code = f"{patient:03d}"
        rig.client.request(study.OpenCase(case=code, patient=code, operator="op"))
        for site in range(4):
            place(patient, site)
            rig.measure(place=rig.client.status().case.next_place)
        rig.client.request(study.CloseCase(case=code))
    stored = list(rig.client.measurements())
    assert {measurement.reason for measurement in stored} == {"no-model"}
    return {
        measurement.site.code: "Adenocarcinoma" if tissue.tumour_fraction else "Normal mucosa"
        for measurement, tissue in zip(stored, tissues, strict=True)
    }


def import_labels(technician, diagnoses):
    rows = list(csv.DictReader(technician.worklist().splitlines()))
    sheet = io.StringIO()
    writer = csv.DictWriter(sheet, rows[0], delimiter=";")
    writer.writeheader()
    writer.writerows({**row, "diagnosis": diagnoses[row["site"]]} for row in reversed(rows))
    report = technician.choose_sheet(sheet.getvalue().encode("utf-8-sig"))
    report.get_by_label("Adenocarcinoma").select_option("Tumour")
    report.get_by_label("Normal mucosa").select_option("Non-tumour")
    technician.click(f"Import {len(diagnoses)} labels")
    expect(report).to_contain_text("Stored")


def train_and_approve(technician):
    tab = technician.tab("Models")
    tab.get_by_label("Method").select_option("pca-lda")
    technician.click("Train")
    expect(tab.locator("#training")).to_contain_text("Trained", timeout=240_000)
    validation = technician.report(tab.get_by_role("link", name="Validation report"))
    expect(validation.locator("#report")).to_contain_text(f"{PATIENTS} patients")
    validation.close()
    technician.click("Approve")
    technician.answer({"Your name": "study lead"}, "Approve model")
    technician.click("Use this model")
    expect(tab.locator("[data-state=active]")).to_contain_text("approved by study lead")


def check_specimen(surgeon, rig):
    """Six faces of a new patient by pedal; the scorer is killed at the one with tumour."""
    shown = []

    def probe(face, meanwhile=lambda: None):
        rig.place(Tissue(patient=NEW_PATIENT, site=len(shown), tumour_fraction=face == "lateral"))
        expect(surgeon.page.locator("#next")).to_contain_text(f"A {face}")
        surgeon.press()
        meanwhile()
        expect(surgeon.stage).to_have_attribute("data-state", RESULTS)
        shown.append(surgeon.stage.get_attribute("data-state"))

    def kill_scorer():
        surgeon.shows("hold")
        os.kill(workers()[-1], signal.SIGTERM)

    def workers():
        log = (rig.data_dir / "daemon.log").read_text(encoding="utf-8")
        return [int(pid) for pid in re.findall(r"Scoring worker (\d+) is ready", log)]

    rig.client.arm()
    for face in study.FACES:
        if face == "lateral":
            rig.clock.set_speed(1)
            before = len(workers())
            probe(face, kill_scorer)
            rig.clock.set_speed(SPEED)
            if shown[-1] == "no-result":  # the new worker did not start within the deadline
                probe(face)
            assert len(workers()) > before
            assert shown[-1] == "tumour"
        else:
            probe(face)
            assert shown[-1] in ("non-tumour", "uncertain")
    assert "non-tumour" in shown
    expect(surgeon.face("lateral")).to_have_attribute("data-state", "positive")
    expect(surgeon.page.locator("#next")).to_contain_text("Plan complete")
    return shown


def print_report(surgeon, rig):
    report = surgeon.report(surgeon.page.get_by_role("link", name="Report"))
    status = rig.client.status()
    expected = ["Simulated data", "study lead", "clearance in millimetres", status.model.hash]
    for words in (*expected, *(procedure.record for procedure in status.procedures)):
        expect(report.locator("#report")).to_contain_text(words)
    expect(report.get_by_role("row").filter(has_text="Positive")).to_contain_text("lateral")
    expect(report.locator("figure")).to_have_count(len(study.FACES))
    assert report.pdf().startswith(b"%PDF")
