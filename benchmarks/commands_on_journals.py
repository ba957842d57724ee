"""The parts of `commands.py` that work on a journal. Each yields (name, seconds)."""

from functools import partial
from statistics import median

from harness import Served, timed_lines, timed_s
from journals import MOST_SPECTRA, SITES_PER_CASE, copy_cases, measure_cases, with_active_model

from margent.protocol import commands
from margent.protocol import study as requests

SIGNATURE = {"by": "benchmark", "reason": "timing"}
SIGNED = "--by benchmark --reason timing"
ON_RECORDS = (
    "--help",
    "status",
    "stop",
    "arm",
    "measure",
    "records",
    "export --out spectra.csv",
    "export --bench --out bench.csv",
    "calibrate list",
    "calibrate report --out calibration.html",
    "calibrate trend --out trend.html",
    "verify",
    "backup copy.backup",
    "restore copy.backup --data-dir restored",
    "replay",
    "replay {id}",
)
ON_STUDIES = (
    "records --last 20",
    "case list",
    "case list --find old-1",
    "case show old-0",
    "case report old-0 --out case.html",
    "case correct old-0 1 A posterior {signed}",
    "case correct-patient old-0 --patient other {signed}",
    "case note {id} remark --by benchmark",
    "case open new --patient new --operator benchmark",
    "case confirm new --patient new",
    "case add new",
    "case face new A lateral",
    "case close new",
    "model list",
    "model compare {model}",
    "model save {model} --out saved.model",
    "model approve {model} --by benchmark --organ breast",
    "labels worklist --pending --out pending.csv",
    "labels worklist --out whole.csv",
    "labels worklist --out whole.xlsx",
    "labels meanings",
    "labels withdraw {site} {signed}",
    "labels correct-meaning normal excluded {signed}",
    "erase --patient other {signed} --yes",
)


def timed_calls(calls):
    for name, call in calls.items():
        yield f"Client.{name}", median(timed_s(call) for _ in range(3))


def timed_requests(client, *messages):
    """Once each, since some cannot be repeated."""
    for message in messages:
        yield f"Client.request({type(message).__name__})", timed_s(client.request, message)


def records(scratch, count):
    with with_active_model(scratch) as service:
        client = service.client
        newest = measure_cases(client, count)
        yield from timed_calls(
            {
                "status()": client.status,
                "stop()": client.stop,
                "arm()": client.arm,
                "measure()": client.measure,
                "spectrum(id)": partial(client.spectrum, newest.id),
                "measurements()": lambda: list(client.measurements()),
            }
        )
        yield from timed_requests(
            client,
            commands.ListCalibrations(),
            commands.DiscardSteps(kind=client.status().procedures[0].kind),
        )
        yield from timed_lines(ON_RECORDS, scratch, id=newest.id)
    yield from timed_lines(["salvage salvaged.backup"], scratch)
    for command, what in (("serve", "it"), ("start", "its page")):
        served = Served(scratch / "data", "--simulate", "raman", command=command)
        try:
            yield f"{command} --simulate raman, until {what} answers", timed_s(served.start)
            yield from timed_lines(["shutdown"], scratch)
            served.process.wait()
        finally:
            served.kill()
    yield from timed_lines(["erase --patient 0 {signed} --yes"], scratch, signed=SIGNED)


def study(scratch, count):
    with with_active_model(scratch) as service:
        client = service.client
        copy_cases(service, count)
        page = client.request(commands.ListMeasurements(limit=3)).body
        bench, first, second = page.measurements
        yield from timed_requests(
            client,
            requests.GetCase(case="old-0"),
            requests.ListCases(),
            requests.GetWorklist(limit=200),
            requests.ListMeanings(),
            requests.NameSample(measurement=bench.id, name="bench"),
            requests.CorrectPatient(case="old-1", patient="another", **SIGNATURE),
            requests.WithdrawLabel(site=second.site.code, **SIGNATURE),
            requests.CorrectMeaning(diagnosis="normal", meaning="excluded", **SIGNATURE),
            requests.ErasePatient(patient="another", **SIGNATURE),
            requests.OpenCase(case="now", patient="now", operator="benchmark"),
            requests.RepeatSite(case="now"),
            requests.CloseCase(case="now"),
        )
        names = {"id": first.id, "site": first.site.code, "model": first.model, "signed": SIGNED}
        yield from timed_lines(ON_STUDIES, scratch, **names)
        header, *rows = (scratch / "whole.csv").read_bytes().splitlines(keepends=True)
        for name, end in (("one-case", SITES_PER_CASE), ("longest", requests.MAX_LABEL_ROWS)):
            kept = rows[SITES_PER_CASE:][:end]  # the first case has been erased
            (scratch / f"{name}.csv").write_bytes(b"".join([header, *kept]))
            yield from timed_lines([f"labels import {name}.csv --dry-run"], scratch)
        if count <= MOST_SPECTRA:
            yield from timed_lines(["export --out study.csv"], scratch)
