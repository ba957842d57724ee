"""Pathology labels: the worklist that goes out, the import that comes back, the study table."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..protocol import Label, Measurement, Outcome, RefusedError, study
from ..spectra import Progress, Spectra, no_progress
from .archive import Archive
from .entries import Kind
from .faces import Case, site_code, usable
from .journal import Draft

_MEANINGS = {
    **dict.fromkeys(("tumour", "tumor"), "tumour"),
    **dict.fromkeys(("non tumour", "non tumor", "nontumour", "nontumor"), "non-tumour"),
    **dict.fromkeys(("excluded", "not assessable"), "excluded"),
}
_PENDING = ("", "pending")


def _key(text: str) -> str:
    return " ".join(text.casefold().replace("-", " ").replace("_", " ").split())


def _in_cases(archive: Archive, case: str | None = None) -> Iterator[Measurement]:
    if case is not None:
        yield from Case.load(archive, case).measurements
        return
    for entry in archive.journal.find(Kind.CASE):
        yield from archive.of_case(entry.read(study.CaseHeader).opening.case)


def worklist(archive: Archive, query: study.GetWorklist) -> study.Worklist:
    """One row per site. It shows no outcome, so the pathologist stays blind."""
    rows = {
        site.code: study.WorklistRow(
            case=site.case,
            site=site.code,
            patient=site.patient,
            specimen=site.specimen,
            face=site.face,
            label=measurement.label,
        )
        for measurement in _in_cases(archive, query.case)
        if (site := measurement.site)
        and measurement.void is None
        and not (query.pending_only and measurement.label)
    }
    return study.Worklist(rows=tuple(rows.values()))


def import_labels(archive: Archive, command: study.ImportLabels) -> study.LabelReport:
    stored = [entry.read(Label) for entry in archive.journal.find(Kind.LABEL)]
    meanings = {_key(label.diagnosis): label.meaning for label in stored}
    meanings |= {_key(name): meaning for name, meaning in command.meanings.items()} | _MEANINGS
    problems: list[study.LabelProblem] = []
    unknown: dict[str, str] = {}
    seen: dict[str, study.LabelRow] = {}
    counts, drafts = Counter[str](), list[Draft]()

    def problem(row: study.LabelRow, kind: study.LabelProblemKind, detail: str) -> None:
        problems.append(study.LabelProblem(line=row.line, kind=kind, detail=detail))

    for row in command.rows:
        code, diagnosis = row.site.upper().replace(" ", ""), _key(row.diagnosis)
        first = _first_measurement(archive, code)
        if first is None or first.site is None:
            problem(row, "unknown-site", f"No site has the code {row.site!r}. Check it for typos.")
        elif not _same_case(row.case, first.site.case):
            detail = f"Site {code} belongs to case {first.site.case!r}, not {row.case!r}."
            problem(row, "unknown-site", detail)
        elif (twin := seen.setdefault(code, row)) is not row:
            same = _key(twin.diagnosis) == diagnosis
            detail = f"Site {code} is also on line {twin.line}. Keep one row."
            problem(row, "duplicate" if same else "conflict", detail)
        elif diagnosis in _PENDING:
            counts["pending"] += 1
        elif diagnosis not in meanings:
            unknown.setdefault(diagnosis, row.diagnosis)
            detail = f"Say whether {row.diagnosis!r} is tumour, non-tumour or excluded."
            problem(row, "unknown-diagnosis", detail)
        else:
            label = Label.model_validate(
                {"diagnosis": " ".join(row.diagnosis.split()), "meaning": meanings[diagnosis]}
            )
            old = first.label
            if old and (_key(old.diagnosis), old.meaning) == (_key(label.diagnosis), label.meaning):
                counts["unchanged"] += 1
            elif old and not command.amend:
                detail = (
                    f"Site {code} is stored as {old.diagnosis!r} ({old.meaning}). Import as an "
                    f"amendment to make it {label.diagnosis!r} ({label.meaning})."
                )
                problem(row, "conflict", detail)
            else:
                counts["amended" if old else "new"] += 1
                drafts.append(Draft(Kind.LABEL, code, label, scope=first.site.case))

    if store := not (problems or command.dry_run):
        archive.journal.append(*drafts)
    return study.LabelReport(
        stored=store,
        **{name: counts[name] for name in ("new", "amended", "unchanged", "pending")},
        problems=tuple(problems),
        unknown_diagnoses=tuple(unknown.values()),
    )


def _first_measurement(archive: Archive, code: str) -> Measurement | None:
    """A site's code holds the number of the measurement that began it."""
    digits = code[1:-1]
    if not (digits.isdecimal() and len(digits) < 15 and code == site_code(int(digits))):
        return None
    found = archive.page(after=int(digits) - 1, limit=1)
    return found[0] if found and found[0].site and found[0].site.code == code else None


def _same_case(typed: str, stored: str) -> bool:
    """The site code already identifies the row, so a spreadsheet's `7` for `007` is harmless."""
    return typed.casefold().lstrip("0") == stored.casefold().lstrip("0") and bool(typed)


def compare(archive: Archive, model: str) -> study.Comparison:
    counts = {name: Counter[str]() for name in ("tumour", "non-tumour", "excluded", "pending")}
    missed = []
    for measurement in _in_cases(archive):
        if measurement.model == model and measurement.void is None:
            meaning = measurement.label.meaning if measurement.label else "pending"
            counts[meaning][measurement.shown().outcome or "hidden"] += 1
            if meaning == "tumour" and measurement.outcome is Outcome.NON_TUMOUR:
                missed.append(measurement)
    return study.Comparison(model=model, counts={**counts}, missed=tuple(missed))


def study_table(archive: Archive, progress: Progress = no_progress) -> Spectra:
    """The spectra of all cases. The label is the class; pending sites have none."""
    chosen = [
        measurement
        for measurement in _in_cases(archive)
        # A spectrum that the model of the day refused is still evidence for the next model.
        if measurement.void is None
        and (usable(measurement) or archive.journal.get(Kind.SPECTRUM, measurement.id))
    ]
    spectra = []
    for measurement in chosen:
        spectrum, arrays = archive.spectrum(measurement.id)
        spectra.append(spectrum.to_spectra(arrays))
        progress("Reading the study", len(spectra), len(chosen))
    sites = [measurement.site for measurement in chosen if measurement.site]
    return replace(
        _stack(spectra),
        sample_ids=[f"{site.code}-{m.number}" for site, m in zip(sites, chosen, strict=True)],
        patients=[site.patient for site in sites],
        labels=[m.label.meaning if m.label else "" for m in chosen],
        simulated=any(measurement.simulated for measurement in chosen),
        meta={
            "diagnoses": [m.label.diagnosis if m.label else "" for m in chosen],
            "warnings": tuple(_batch_warnings(chosen)),
        },
    )


def _batch_warnings(measurements: Sequence[Measurement]) -> Iterator[str]:
    """Where a batch all but gives the label away, a model can learn the batch instead."""
    labelled = [(m, m.label.meaning) for m in measurements if m.label]
    labelled = [(m, meaning) for m, meaning in labelled if meaning != "excluded"]
    for name, batch_of in (
        ("day", lambda m: m.time.date()),
        ("calibration or probe", lambda m: m.calibrations.get("calibration")),
        ("recipe", lambda m: m.recipe),
    ):
        classes: defaultdict[object, set[str]] = defaultdict(set)
        for measurement, meaning in labelled:
            classes[batch_of(measurement)].add(meaning)
        pure = sum(len(classes[batch_of(measurement)]) == 1 for measurement, _ in labelled)
        if len(classes) > 1 and pure > len(labelled) / 2:
            yield (
                f"{pure} of {len(labelled)} labelled spectra share their {name} with one class "
                f"only, so a model may learn the {name}. Measure both classes in each."
            )


def _stack(spectra: Sequence[Spectra]) -> Spectra:
    """On the newest axis, over the span that all cover."""
    if not spectra:
        raise RefusedError("not-found", "No case has a spectrum yet. Open a case and measure.")
    if len({(each.modality, each.y_quantity, each.corrections) for each in spectra}) > 1:
        raise RefusedError(
            "invalid", "The journal mixes kinds of spectra. Keep one data folder per rig."
        )
    low, high = max(each.x[0] for each in spectra), min(each.x[-1] for each in spectra)
    x = spectra[-1].x[(spectra[-1].x >= low) & (spectra[-1].x <= high)]
    # Lines through a few QCL steps would invent the wavenumbers between them.
    if spectra[-1].modality == "qcl":
        x = x[np.all([np.isin(x, each.x) for each in spectra], axis=0)]
    if x.size < 2:
        raise RefusedError("invalid", "The cases share no wavenumbers. Collect with one recipe.")
    y = np.array([np.interp(x, each.x, each.y[0]) for each in spectra])
    return replace(spectra[-1], x=x, y=y)
