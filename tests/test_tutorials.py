"""The tutorials, as typed. With MARGENT_PICTURES set, these also renew the manual's pictures."""

import json
import os
import re
import runpy
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from margent.protocol import Client

from .console.screens import Surgeon, Technician, chromium, watched_context

IMAGES = Path(__file__).parent.parent / "docs" / "images"
_WITHOUT_FOLDER = """folder => document.querySelectorAll("#passing span").forEach(
    (each) => (each.textContent = each.textContent.replace(folder, "")))"""


class Reader:
    """Types a page's commands in order, and pauses where the page turns to the browser."""

    def __init__(self, text, margent, monkeypatch, cleanup):
        self.margent, self.monkeypatch, self.cleanup = margent, monkeypatch, cleanup
        self.lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
        self.model_hash = ""

    def type_through(self, part):
        """Gives what the next line that holds `part` printed."""
        while True:
            line = self.lines.pop(0)
            printed = self._type(*shlex.split(line.replace("HASH", self.model_hash)))
            if part in line:
                return printed

    def _type(self, program, *words):
        if program == "mkdir":
            return Path(*words).mkdir()
        if program == "export":
            name, value = words[0].split("=")
            self.margent.env[name] = value
            return self.monkeypatch.setenv(name, value)
        if program == "python":
            return runpy.run_path(*words)
        assert program == "margent"
        if words[0] == "start":
            argv = self.margent.argv(*words, "--no-browser", "--json")
            self.daemon = subprocess.Popen(argv, stdout=subprocess.PIPE, text=True)
            self.cleanup.enter_context(self.daemon)
            self.cleanup.callback(self.daemon.kill)
            return json.loads(self.daemon.stdout.readline())["address"]
        done = self.margent.run(*words)
        assert done.returncode == 0, f"{words}\n{done.stderr}"
        return done.stdout


@pytest.fixture
def tutorial(manual, margent_here, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as cleanup:
        yield lambda page: Reader(manual(page), margent_here, monkeypatch, cleanup)


@pytest.fixture
def context():
    size = {"width": 1280, "height": 760}
    with chromium() as browser, watched_context(browser, viewport=size) as opened:
        yield opened


def picture(page, name):
    if os.environ.get("MARGENT_PICTURES"):
        page.wait_for_timeout(600)
        page.evaluate(_WITHOUT_FOLDER, f"{Path.cwd()}{os.sep}")
        page.screenshot(path=IMAGES / name)


def test_your_own_instrument(tutorial, context):
    reader = tutorial("own-instrument.md")
    page = Technician(context, reader.type_through("start")).page
    reader.type_through("first.csv")
    expect(page.locator("#records")).to_contain_text(re.compile("first.*Recorded"))
    picture(page, "watched-folder.png")

    reader.type_through("two.csv")
    for part in ("#records", "#live"):
        expect(page.locator(part)).to_contain_text(re.compile("No result.*2 spectra"))
    expect(page.locator("#simulated")).to_be_visible()
    with context.expect_page() as opened:
        page.locator("#live").get_by_role("link", name="Help").click()
    expect(opened.value.locator(":target")).to_contain_text("holds several spectra")

    assert re.search("recorded.*unreadable-file.*2 spectra", reader.type_through("records"), re.S)
    reader.type_through("shutdown")
    assert "first" in Path("measured.csv").read_text(encoding="utf-8")
    assert reader.daemon.wait(60) == 0 and not reader.lines


def test_from_a_table_to_a_validated_model(tutorial, request):
    reader = tutorial("first-model.md")
    assert re.search(r"Spectra +80.*Patients +20.* 40.* 40", reader.type_through("show"), re.S)
    assert "Trained auto on 80 spectra" in reader.type_through("train")
    if os.environ.get("MARGENT_PICTURES"):
        page = request.getfixturevalue("context").new_page()
        page.set_content(Path("first.html").read_text(encoding="utf-8"))
        picture(page, "validation-report.png")
    assert re.search(r"sim-100-1 +tumour", reader.type_through("score"))
    assert "Face with no tumour" in reader.type_through("validate")
    assert not reader.lines


def test_from_the_first_case_to_a_margin_check(tutorial, examples, context, until):
    reader = tutorial("first-study.md")
    Path("more_cases.py").write_text(examples("first-study.md")["more_cases.py"])
    surgeon = Surgeon(context, reader.type_through("start"))
    assert "recorded" in reader.type_through("measure")
    reader.model_hash = re.search(r"\b[0-9a-f]{6}", reader.type_through("model add"))[0]
    reader.type_through("case open C25")

    page = surgeon.page
    page.get_by_role("link", name="Surgeon").click()
    surgeon.at_case("C25").stage.click()
    with Client() as client:
        before = client.status().last_number
        for presses in range(1, 7):
            surgeon.press()
            until(lambda n=before + presses: list(client.measurements(after=n - 1)))
            expect(surgeon.stage).to_contain_text(re.compile("site . · "))
            if presses == 4:
                picture(page, "surgeon.png")
    for state in ("Positive", "None detected"):
        expect(page.locator(".face", has_text=state).first).to_be_visible()
    page.get_by_role("link", name="Technician").click()
    picture(page, "technician.png")

    assert "0 different" in reader.type_through("replay")
    reader.type_through("shutdown")
    assert "Positive" in Path("C25.html").read_text(encoding="utf-8")
    assert reader.daemon.wait(60) == 0 and not reader.lines
