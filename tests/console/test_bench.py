"""A bench session: naming, viewing and saving spectra."""

import io
import re
from functools import partial

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

from margent.classifier.training.preparations import preparation_steps
from margent.protocol import study
from margent.spectra import read
from margent.spectra.preprocessing import Chain


def line(screen, number):
    selector = screen.page.get_by_label(f"Select measurement {number}", exact=True)
    return screen.page.get_by_role("row").filter(has=selector)


def save(screen, kind):
    screen.click("Save")
    screen.page.get_by_label("Format").select_option(kind)
    with screen.page.expect_download() as download:
        screen.click("Save file")
    return download.value


@pytest.fixture
def point(own_technician, until):
    """The x and y under the mouse. A plot that was just rebuilt shows none until it moves again."""

    def read_out(across):
        own_technician.page.locator("#plot .u-over").hover(position={"x": across, "y": 50})
        found = re.match(r"(\d+): (\S+)", own_technician.page.locator("#cursor").inner_text())
        return found and (float(found[1]), float(found[2]))

    return lambda across: until(lambda: read_out(across))


def test_spectra_are_named_noted_voided_and_saved_as_they_are_stored(
    theatre, own_technician, tmp_path
):
    screen, page, first = own_technician, own_technician.page, theatre.rig.measure()
    screen.fill({"Name": "=pork µ/1"})
    screen.click("Measure")
    expect(line(screen, first.number + 1)).to_contain_text("=pork µ/1")
    (second,) = theatre.client.measurements(after=first.number)
    assert save(screen, "csv").suggested_filename == f"measurement-{second.number}-pork-µ-1.csv"

    screen.click("Name", line(screen, first.number))
    screen.answer({"Sample name": "007"}, "Name it")
    screen.click("Note", line(screen, first.number))
    screen.answer({"Note": "thawed", "Your name": "op"}, "Add note")
    expect(line(screen, first.number).locator("+ tr")).to_have_text("thawed (op)")
    expect(line(screen, first.number).get_by_role("button", name="Note")).to_be_focused()
    # From another screen, and with no case open.
    theatre.client.request(study.Annotate(measurement=second.id, by="op", text="slip", void=True))
    expect(line(screen, second.number).locator(".voided .chip")).to_have_text("Void")
    expect(page.locator("#legend")).to_contain_text("=pork µ/1 (void)")

    for each in (first, second):
        line(screen, each.number).get_by_role("checkbox").check()
    expect(page.locator("#legend button")).to_have_count(2)
    stored = np.vstack([theatre.client.spectrum(each.id).y for each in (first, second)])
    for kind in ("csv", "jdx"):
        (file := save(screen, kind)).save_as(path := tmp_path / file.suggested_filename)
        saved = read(path)
        assert np.array_equal(saved.y, stored)
        assert list(saved.sample_ids) == ["007", "=pork µ/1"]
        assert (saved.modality, saved.simulated) == ("raman", True)
        assert list(saved.columns["notes"]) == ["thawed (op)", ""]
        assert list(saved.columns["void"]) == ["", "slip (op)"]
    picture = imread(io.BytesIO(save(screen, "png").path().read_bytes()))
    assert picture[..., 3].min() == 1 and 0.005 < (picture[..., 0] < 0.8).mean() < 0.2


def test_views_are_a_models_preparations_and_zoom_and_focus_outlast_a_measurement(
    theatre, own_technician, point, until
):
    page, made = own_technician.page, theatre.rig.measure()
    expect(page.locator("#legend")).to_have_text(f"Measurement {made.number}")
    spectrum = theatre.client.spectrum(made.id)

    def shows(chain):
        x, y = point(400)
        return y == pytest.approx(np.interp(x, chain.x, chain(spectrum.y)[0]), rel=0.02)

    for view in ("baseline", "normalised"):
        chain = Chain(preparation_steps(view, spectrum.x, "raman"), spectrum.x)
        assert not shows(chain)
        page.get_by_label("View").select_option(view)
        until(partial(shows, chain))

    over = page.locator("#plot .u-over")
    over.drag_to(over, source_position={"x": 300, "y": 50}, target_position={"x": 500, "y": 50})
    zoomed = point(1)[0]
    assert zoomed > 800
    page.locator("#trigger").focus()
    for number in (made.number + 1, made.number + 2):
        page.keyboard.press("Enter")
        expect(page.locator("#legend")).to_have_text(f"Measurement {number}")
        expect(line(own_technician, number)).to_be_visible()
        expect(page.locator("#trigger")).to_be_enabled()
    assert point(2)[0] == pytest.approx(zoomed, abs=2)
    (tick := line(own_technician, made.number).get_by_role("checkbox")).focus()
    expect(line(own_technician, theatre.rig.measure().number)).to_be_visible()
    expect(tick).to_be_focused()


def test_a_saturated_preview_says_so_until_it_is_over(theatre, own_technician, monkeypatch):
    optics = theatre.rig.bench.scene.optics
    collect = optics.collect
    monkeypatch.setattr(optics, "collect", lambda *given: 1e6 * collect(*given))
    own_technician.click("Live preview")
    notice = own_technician.page.locator("#plot-notice")
    expect(notice).to_contain_text("The detector is saturated")
    monkeypatch.undo()
    expect(notice).to_be_hidden()
    own_technician.click("End preview")


def test_esc_in_a_dialog_says_that_it_disarmed_and_a_saved_report_names_its_case(
    theatre, technician
):
    case = theatre.open_case()
    technician.click("Note", line(technician, theatre.measure(theatre.healthy).number))
    technician.page.keyboard.press("Escape")
    expect(technician.page.locator("#toast")).to_contain_text("the laser is disarmed")
    assert not theatre.client.status().armed
    report = technician.report(technician.tab("Cases").get_by_role("link", name="Report").first)
    with report.expect_download() as download:
        report.get_by_role("button", name="Save").click()
    assert download.value.suggested_filename == f"case-{case}-report.html"
    report.close()
