"""A whole study on real spectra that another program saves, run from the two pages."""

import csv
import time
from collections import defaultdict

import pytest
from playwright.sync_api import expect

from margent.cli.operate.console import open_console
from margent.protocol import Client, study
from margent.spectra import read

from .screens import Surgeon, Technician

CLASSES = {"normal": "non-tumour", "adenoma": "tumour"}


@pytest.fixture
def mice(reference_data):
    """Each has one spectrum of each class."""
    spectra, rows = read(reference_data / "tissue/raman-mouse-colon/spectra.csv"), defaultdict(dict)
    for row, (mouse, label) in enumerate(zip(spectra.patients, spectra.labels, strict=True)):
        if label in CLASSES:
            rows[mouse].setdefault(label, spectra.take(row))
    return [each for each in rows.values() if len(each) == 2]


def test_a_study_runs_from_cases_to_a_margin_check(mice, margent, context, tmp_path, until):
    (folder := tmp_path / "saved").mkdir()
    (config := tmp_path / "rig.toml").write_text(
        '[rig]\ntype = "folder"\nfolder = "saved"\nmodality = "raman"\nsettle_s = 0.05\n'
    )

    def save(spectrum):
        """Again if need be, as the page asks.

        These files follow a change of site within milliseconds. If a busy computer leaves it
        unsure which came first, the daemon must refuse the file.
        """
        points = "".join(f"{x},{y}\n" for x, y in zip(spectrum.x, spectrum.y[0], strict=True))
        for attempt in range(5):
            number = client.status().last_number
            (folder / "latest.csv").write_text(f"# Attempt {attempt}\n{points}")
            [made] = until(lambda number=number: list(client.measurements(after=number)))
            until(lambda made=made: client.status().last_number == made.number)
            time.sleep(0.02)
            if made.reason != "unknown-site":
                return
        pytest.fail(made.detail)

    with (
        margent.serving("--config", config),
        Client(margent.data_dir) as client,
        open_console(margent.data_dir) as console,
    ):
        technician = Technician(context, console.invite())
        page, diagnoses = technician.page, []
        expect(page.locator("#laser")).to_have_text("margent controls no light")
        for control in ("#trigger", "#preview", "#stop"):
            expect(page.locator(control)).to_be_hidden()
        for number, mouse in enumerate(mice[:20]):
            client.request(study.OpenCase(case=f"C{number}", patient=f"M{number}", operator="op"))
            for label, spectrum in mouse.items():
                save(spectrum)
                diagnoses.append(label)
            client.request(study.CloseCase(case=f"C{number}"))

        sites = csv.DictReader(technician.worklist().splitlines())
        lines = [f"{s['case']},{s['site']},{d}" for s, d in zip(sites, diagnoses, strict=True)]
        report = technician.choose_sheet("\n".join(["case,site,diagnosis", *lines]).encode())
        for label, meaning in CLASSES.items():
            report.get_by_role("combobox", name=label).select_option(meaning)
        technician.click("Import 40 labels")
        technician.tab("Models").locator("#method").select_option("pca-lda")
        technician.click("Train")
        page.get_by_role("button", name="Approve", exact=True).click(timeout=120_000)
        technician.answer({"Your name": "approver"}, "Approve model")
        technician.click("Use this model")
        until(lambda: client.status().model)

        technician.open_case("check", "M-new")
        surgeon = Surgeon(context, console.invite("/surgeon")).at_case("check")
        expect(surgeon.stage).to_contain_text("save in the instrument's program")
        for spectrum in [*mice[20].values(), *mice[21].values()]:
            save(spectrum)
            made = client.request(study.GetCase(case="check")).body.measurements[-1]
            assert made.model and not made.simulated
            surgeon.shows(made.outcome)
            expect(surgeon.stage).to_contain_text(f"site {made.site.number}")
        checked = client.request(study.GetCase(case="check")).body.measurements
        assert sum(made.reason is None for made in checked) >= 2  # so small a model refuses some
        (folder / "broken.spc").write_bytes(bytes(50))
        expect(surgeon.stage).to_contain_text("Export it as text")
    replayed = margent.json("replay")
    assert (replayed["same"], replayed["different"]) == (44, 0)
