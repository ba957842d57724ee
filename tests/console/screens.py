"""Chromium, and the console's pages as their users handle them."""

import shutil
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 30_000
expect.set_options(timeout=PATIENCE_MS)
# Each window would start renderers for a toolbar that nobody sees. This list replaces
# Playwright's own, so it also names the services that call out.
_LEAN = (
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,WebUIOmniboxFullPopup,InitialWebUI,"
    "WebUIReloadButton,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,PaintHolding,AimEnabled,"
    "LensOverlay,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate"
)
# With no graphics card, imitating one takes a quarter of the browser's time.
_NO_GPU = ("--disable-gpu", "--disable-software-rasterizer")
_PROGRAMS = ("chromium-headless-shell", "chromium", "chromium-browser")  # the lightest first


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if program is None and sys.platform != "win32":
        pytest.skip("No browser: install Chromium, so that `chromium` is on the PATH.")
    with sync_playwright() as playwright:
        channel = None if program else "msedge"  # the Chromium that comes with Windows
        options = {"executable_path": program, "channel": channel}
        yield playwright.chromium.launch(**options, args=[_LEAN, *_NO_GPU])


@contextmanager
def watched_context(browser, **options):
    """Fails on any script error, breach of the content policy, or request to another host."""
    troubles = []

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            troubles.append(request.url)

    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: troubles.append(error.error.stack))
        context.on("console", lambda said: "Policy" in said.text and troubles.append(said.text))
        context.on("request", on_request)
        yield context
    assert troubles == []


class Screen:
    def __init__(self, context, address):
        self.page = context.new_page()
        self.page.goto(address)

    def click(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def fill(self, values):
        for label, value in values.items():
            self.page.get_by_label(label, exact=True).fill(value)

    def answer(self, values, verb):
        """Fill in the open dialog and send it."""
        dialog = self.page.get_by_role("dialog")
        self.fill(values)
        self.click(verb, dialog)
        expect(dialog).to_have_count(0)

    def face(self, name):
        return self.page.locator(f".face[data-face='{name}']")

    def report(self, link):
        with self.page.context.expect_page() as opened:
            link.click()
        expect(opened.value.get_by_role("button", name="Print")).to_be_visible()
        return opened.value


class Surgeon(Screen):
    @property
    def stage(self):
        return self.page.locator("#stage")

    def shows(self, state):
        expect(self.stage).to_have_attribute("data-state", state)

    def at_case(self, code):
        expect(self.page.locator("#identity p").first).to_have_text(f"Case {code}")
        return self

    def ready(self, pedal="ready"):
        self.page.locator(f"body[data-pedal={pedal}]").wait_for()
        self.page.wait_for_timeout(320)  # a foot cannot press again sooner; a bounce can

    def press(self, pedal="ready"):
        self.ready(pedal)
        self.page.keyboard.press("Space")


class Technician(Screen):
    def tab(self, name):
        self.page.locator("#tabs").get_by_text(name).click()
        return self.page.locator(f"#{name.lower()}-tab")

    def run_procedure(self, kind):
        card = self.tab("Calibration").locator(f"[data-kind={kind}]")
        card.wait_for()
        steps = card.get_by_role("listitem").count()
        for step in range(1, steps + 1):
            self.click(f"Record step {step} of {steps}" if steps > 1 else "Record", card)
        expect(card).to_contain_text("Last result")
        return card

    def open_case(self, case, patient, **more):
        self.tab("Cases")
        self.fill({"Case code": case, "Patient's study code": patient, "Operator": "op", **more})
        self.click("Open case")
        expect(self.page.locator("#case h2")).to_have_text(f"Case {case}")

    def worklist(self):
        self.tab("Labels")
        with self.page.expect_download() as download:
            self.click("Download as CSV")
        return download.value.path().read_text(encoding="utf-8-sig")

    def choose_sheet(self, content, name="pathology.csv"):
        self.tab("Labels")
        file = {"name": name, "mimeType": "text/csv", "buffer": content}
        self.page.locator("#sheet").set_input_files(file)
        return self.page.locator("#label-report")
