"""How quickly the console's pages answer, with 100,000 measurements stored.

The rig and daemon run here with no wire, `margent console` in a process of its own, and the pages
in headless Chromium at 1920 x 1080. Needs `chromium` on the PATH.
"""

import argparse
import json
import shutil
import subprocess
import time
from collections import defaultdict
from contextlib import contextmanager
from itertools import chain
from statistics import median

from harness import MARGENT, scratch_folder, timed_s, wait_until
from journals import copy_cases, with_active_model
from playwright.sync_api import sync_playwright

from margent.acquisition import Archive
from margent.acquisition.storage.entries import Kind
from margent.protocol import study

RECORDS_PER_PAGE = 12
MOST_SELECTED = 10 * RECORDS_PER_PAGE
# What must be on screen for a page to count as open.
PAGES = {
    "surgeon": ".face",
    "#measure": "#records tbody tr",
    "#calibration": "#trends canvas",
    "#cases": "#case .face",
    "#labels": "#known-meanings tbody tr",
    "#models": "#shelf .card",
    "help": "#internal-error",
}
SELECTED = "async () => (await import('/static/technician/traces.js')).traces.selected.size"
# A task queued from a frame's callback runs once that frame has been painted.
ON_SCREEN = """
    window.painted = (selector) => new Promise((resolve) => {
        const look = () => document.querySelector(selector)
            ? setTimeout(() => resolve(Date.now()))
            : requestAnimationFrame(look);
        requestAnimationFrame(look);
    });
"""
COUNT_FRAMES = """async (seconds) => {
    const drawn = new Set();
    const clear = CanvasRenderingContext2D.prototype.clearRect;
    CanvasRenderingContext2D.prototype.clearRect = function (...area) {
        drawn.add(document.timeline.currentTime);
        clear.apply(this, area);
    };
    await new Promise((resolve) => setTimeout(resolve, seconds * 1000));
    return drawn.size / seconds;
}"""


@contextmanager
def signed_in(data_dir):
    argv = [*MARGENT, "console", "--no-browser", "--json", "--data-dir", data_dir]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(argv, **pipes) as console, sync_playwright() as playwright:
        try:
            address = json.loads(console.stdout.readline())["address"]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            context = browser.new_context(viewport={"width": 1920, "height": 1080})
            context.add_init_script(ON_SCREEN)
            page = context.new_page()
            page.goto(address)
            page.locator("#records tbody tr").first.wait_for()
            yield page, address.partition("#")[0]
        finally:
            console.terminate()


def opening_ms(page, address, selector):
    page.goto("about:blank")
    page.goto(address, wait_until="commit")
    return page.evaluate("async (s) => await painted(s) - performance.timeOrigin", selector)


def outcome_ms(page, service):
    """From just before the outcome's commit, so the disk's time counts too."""
    page.locator("body[data-pedal=ready]").wait_for()
    page.wait_for_timeout(350)
    before = service.client.status().last_number
    page.evaluate("""() => {
        const result = "#stage > :is(.tumour, .non-tumour, .uncertain, .no-result)";
        addEventListener("keydown", () => (window.result = painted(result)), {once: true});
    }""")
    page.keyboard.press("Space")
    shown_ms = page.evaluate("result")
    with Archive.open(service.data_dir) as archive:
        entries = archive.journal.numbered(Kind.OUTCOME, after=before)
    if not entries:
        raise RuntimeError(f"The press measured nothing: {page.inner_text('#stage')}")
    return shown_ms - entries[0].stored_at.timestamp() * 1000


def frames_per_s(page, origin):
    page.goto(f"{origin}#measure")
    page.get_by_label("Select measurement").nth(1).check()
    page.get_by_role("button", name="Live preview").click()
    page.get_by_text("not stored").wait_for()
    rate = page.evaluate(COUNT_FRAMES, 5)
    page.get_by_role("button", name="End preview").click()
    return rate


def blanking_ms(page, origin, service):
    service.client.request(study.OpenCase(case="last", patient="last", operator="op"))
    page.goto(f"{origin}surgeon")
    page.locator(".face").first.wait_for()
    page.evaluate("() => { window.blank = painted('#stage[data-state=unavailable]'); }")
    ended_ms = time.time() * 1000
    service.daemon.close()
    return page.evaluate("blank") - ended_ms


def action_ms(page, control, selector):
    """From a click until its result is painted."""
    act = """async (control, selector) => {
        const began = Date.now();
        control.click();
        return await painted(selector) - began;
    }"""
    return control.evaluate(act, selector)


def download_ms(page, control):
    def download():
        with page.expect_download(timeout=120_000) as coming:
            control.click()
        coming.value.path()

    return 1000 * timed_s(download)


def bench_functions(page, origin, service):
    """Yields (name, ms) for what the Measure tab does with stored spectra."""
    page.goto(f"{origin}#measure")
    newest, rows = service.client.status().last_number, page.locator("#records")
    for number in range(newest - 1, newest - 6, -1):
        show, shown = (f"[data-key='show {number}']", "tr[aria-current=true]")
        yield "Recall a spectrum", action_ms(page, rows.locator(show), f"{shown} {show}")
    for selected in (RECORDS_PER_PAGE, MOST_SELECTED):
        while (before := page.evaluate(SELECTED)) < selected:
            oldest = newest - before - RECORDS_PER_PAGE
            select, last = rows.get_by_text("Select these"), f"[data-key='select {oldest + 1}']"
            yield "Overlay a page of spectra", action_ms(page, select, f"{last}:checked")
            wait_until(lambda n=before: page.evaluate(SELECTED) == n + RECORDS_PER_PAGE)
            older = rows.get_by_text("Older")
            yield "Turn to older ones", action_ms(page, older, f"[data-key='show {oldest}']")
        for suffix in ("csv", "jdx", "png"):
            page.locator("#save").click()
            page.get_by_label("Format").select_option(suffix)
            save = page.get_by_role("button", name="Save file")
            yield f"Save {selected} spectra as {suffix}", download_ms(page, save)


def study_functions(page, origin):
    page.goto(f"{origin}#labels")
    for pending, which in ((True, "pending"), (False, "whole")):
        page.locator("#pending-only").set_checked(pending)
        yield f"Download the {which} worklist", download_ms(page, page.locator("#worklist-csv"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stored", type=int, default=100_000)
    stored = parser.parse_args().stored

    def row(name, values, target=""):
        print(f"{name:44}{median(values):8.0f}{max(values):8.0f}{target:8}", flush=True)

    with scratch_folder() as folder, with_active_model(folder) as service:
        copy_cases(service, stored)
        service.client.request(study.OpenCase(case="now", patient="now", operator="op"))
        service.client.arm()
        with signed_in(service.data_dir) as (page, origin):
            print(f"{f'With {stored:,} measurements, in ms':44}  median   worst  target")
            page.goto(f"{origin}surgeon")
            page.wait_for_timeout(2000)
            row("Commit to screen", [outcome_ms(page, service) for _ in range(30)], 100)
            for path, selector in PAGES.items():
                times = [opening_ms(page, origin + path, selector) for _ in range(5)]
                row(f"Open /{path}", times, 1000)
            rate = frames_per_s(page, origin)
            service.client.request(study.CloseCase(case="now"))
            for _ in range(MOST_SELECTED + RECORDS_PER_PAGE):  # the copies may have no spectra
                service.measure()
            page.goto("about:blank")
            times = defaultdict(list)
            for name, took_ms in chain(
                bench_functions(page, origin, service), study_functions(page, origin)
            ):
                times[name].append(took_ms)
            for name, values in times.items():
                row(name, values)
            row("Daemon's end to blank page", [blanking_ms(page, origin, service)], 2000)
            print(f"Live plot with an overlay: {rate:.1f} frames a second (target 20)")


if __name__ == "__main__":
    main()
