"""The spectra of a study's cases as one table, to train on or to hand out."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...protocol import Measurement, RefusedError, study
from ...spectra import Progress, Spectra, no_progress
from ...spectra.wording import counted
from ..storage.archive import Archive
from ..storage.entries import Kind
from .case import Case, case_headers, usable
from .scope import organ_key

REFUSED = "refused"
"""The label of an attempt that gave no result. It may show blood, not the tissue diagnosed."""
_CLASSES = frozenset({"tumour", "non-tumour"})
_BATCHES: dict[str, Callable[[Measurement], object]] = {
    "day": lambda m: m.time.date(),
    "calibration": lambda m: m.calibrations.get("calibration"),
    "recipe": lambda m: m.recipe,
}


@dataclass(frozen=True, kw_only=True)
class CaseChoice:
    """Which cases a table holds; by default, all."""

    cases: Sequence[str] = ()
    skipped: Sequence[str] = ()
    organs: Sequence[str] = ()
    scan_list: int | None = None
    """Of a QCL's scan lists, counted from 1 in the order of first use."""
    after_model: str = ""
    """A stored model's hash: only cases that were opened after it was stored."""

    def headers(self, archive: Archive) -> list[study.CaseHeader]:
        wanted, skipped = (
            {Case.load(archive, code).code for code in codes}
            for codes in (self.cases, self.skipped)
        )
        skipped |= self._before_model(archive)
        headers, organs = case_headers(archive), set(map(organ_key, self.organs))
        known = {organ_key(header.opening.organ) for header in headers}
        if unknown := organs - known:
            raise RefusedError(
                "not-found",
                f"No case has the organ {min(unknown)!r}. The cases name: "
                f"{', '.join(sorted(filter(None, known))) or 'none'}.",
            )
        return [
            header
            for header in headers
            if (header.opening.case in wanted or not wanted)
            and header.opening.case not in skipped
            and (organ_key(header.opening.organ) in organs or not organs)
        ]

    def _before_model(self, archive: Archive) -> set[str]:
        stored = archive.journal.find(Kind.MODEL, subjects=[self.after_model])
        opened = (e for e in archive.journal.find(Kind.CASE) if stored and e.seq < stored[0].seq)
        return {entry.read(study.CaseHeader).opening.case for entry in opened}


@dataclass(frozen=True)
class _Row:
    opening: study.OpenCase
    measurement: Measurement
    spectrum: Spectra

    def label(self, part: str = "meaning") -> str:
        if not usable(self.measurement):
            return REFUSED
        return getattr(self.measurement.label, part, "")


def study_table(
    archive: Archive,
    progress: Progress = no_progress,
    choice: CaseChoice | None = None,
    *,
    to_train: bool = False,
) -> Spectra:
    """The label is the class; pending sites have none.

    A table `to_train` has the axis of the rows that have a class, and no gap in them.
    """
    choice = choice or CaseChoice()
    rows = _read(archive, choice, progress)
    leading = [row for row in rows if row.label() in _CLASSES] if to_train else rows
    if rows[-1].spectrum.modality == "qcl":
        rows, table = _on_scan_lists(rows, leading or rows, choice.scan_list, to_train)
    elif choice.scan_list is not None:
        raise RefusedError("invalid", "Only a QCL has scan lists. Leave out --scan-list.")
    else:
        table = _on_shared_span(rows, leading or rows)
    labelled = [row for row in rows if row.label() in _CLASSES]
    return replace(
        table,
        sample_ids=[f"{m.site.code}-{m.number}" for row in rows if (m := row.measurement).site],
        patients=[row.opening.patient for row in rows],
        labels=[row.label() for row in rows],
        columns={name: [str(of(row.measurement)) for row in rows] for name, of in _BATCHES.items()}
        if to_train
        else {},
        simulated=any(row.measurement.simulated for row in rows),
        meta={
            "diagnoses": [row.label("diagnosis") for row in rows],
            "warnings": (*table.meta.get("warnings", ()), *_batch_warnings(labelled)),
            "organs": _organs(labelled),
            "living": {row.label() for row in labelled if row.measurement.living} == _CLASSES,
        },
    )


def _read(archive: Archive, choice: CaseChoice, progress: Progress) -> list[_Row]:
    chosen = [
        (header.opening, measurement)
        for header in choice.headers(archive)
        for measurement in archive.of_case(header.opening.case)
        if measurement.void is None
        and (usable(measurement) or archive.journal.get(Kind.SPECTRUM, measurement.id))
    ]
    rows = []
    for opening, measurement in chosen:
        spectrum, arrays = archive.spectrum(measurement.id)
        rows.append(_Row(opening, measurement, spectrum.to_spectra(arrays)))
        progress("Reading the study", len(rows), len(chosen))
    if not rows:
        some = choice != CaseChoice()
        remedy = "Choose other cases" if some else "Open a case and measure"
        raise RefusedError("not-found", f"No {'chosen ' * some}case has a spectrum yet. {remedy}.")
    kinds = {(s.modality, s.y_quantity, s.corrections) for s in (row.spectrum for row in rows)}
    if len(kinds) > 1:
        raise RefusedError(
            "invalid", "The cases hold different kinds of spectra. Choose one kind with --case."
        )
    return rows


def _organs(labelled: Sequence[_Row]) -> tuple[str, ...]:
    """A model learns to tell the classes apart only in organs where it saw both."""
    classes: defaultdict[str, set[str]] = defaultdict(set)
    for row in labelled:
        if organ := organ_key(row.opening.organ):
            classes[organ].add(row.label())
    return tuple(sorted([organ for organ in classes if classes[organ] == _CLASSES] or classes))


def _batch_warnings(labelled: Sequence[_Row]) -> Iterator[str]:
    """Where a batch all but gives the label away, a model can learn the batch instead."""
    for column, batch_of in _BATCHES.items():
        name = "calibration or probe" if column == "calibration" else column
        classes: defaultdict[object, set[str]] = defaultdict(set)
        for row in labelled:
            classes[batch_of(row.measurement)].add(row.label())
        pure = sum(len(classes[batch_of(row.measurement)]) == 1 for row in labelled)
        if len(classes) > 1 and pure > len(labelled) / 2:
            yield (
                f"{pure} of {len(labelled)} labelled spectra share their {name} with one class "
                f"only, so a model may learn the {name}. Measure both classes in each."
            )


def _on_shared_span(rows: Sequence[_Row], leading: Sequence[_Row]) -> Spectra:
    """On the newest axis, over the span that all the leading rows cover."""
    starts, ends = ([row.spectrum.x[end] for row in leading] for end in (0, -1))
    newest = leading[-1].spectrum
    x = newest.x[(newest.x >= max(starts)) & (newest.x <= min(ends))]
    if x.size < 2:
        raise RefusedError("invalid", "The cases share no wavenumbers. Choose some with --case.")
    y = np.array([np.interp(x, row.spectrum.x, row.spectrum.y[0]) for row in rows])
    table = replace(newest, x=x, y=y)
    if (min(starts), max(ends)) == (x[0], x[-1]):
        return table
    return table.with_warning(
        f"The spectra span {min(starts):g} to {max(ends):g} cm-1, and the table keeps the "
        f"{x[0]:g} to {x[-1]:g} that all share. Choose cases to keep more."
    )


def _on_scan_lists(
    rows: Sequence[_Row], leading: Sequence[_Row], number: int | None, to_train: bool
) -> tuple[Sequence[_Row], Spectra]:
    """Lines through a QCL's steps would invent the wavenumbers between, so gaps stay NaN."""
    lists = [*dict.fromkeys(tuple(row.spectrum.x) for row in rows)]
    used = {tuple(row.spectrum.x) for row in leading}
    x, warning = np.unique(np.concatenate([*used])), None
    if number is not None and 1 <= number <= len(lists):
        x = np.array(lists[number - 1])
        if len(kept := _holding(rows, x)) < len(rows):
            left_out = counted(len(rows) - len(kept), "spectrum")
            warning = f"Left out {left_out} without scan list {number}."
        elif len(lists) > 1:
            warning = f"Only the {x.size} wavenumbers of scan list {number} are kept."
        rows = kept
    elif number is not None or len(used) > 1:
        listed = "; ".join(_described(n, rows, np.array(each)) for n, each in enumerate(lists, 1))
        choices = f"The cases' scan lists are {listed}. Choose one with --scan-list."
        if to_train or number is not None:
            raise RefusedError("invalid", f"A table needs one of the scan lists. {choices}")
        warning = f"Wavenumbers that a spectrum lacks are NaN. {choices}"
    y = np.full((len(rows), x.size), np.nan)
    for values, row in zip(y, rows, strict=True):
        values[np.isin(x, row.spectrum.x)] = row.spectrum.y[0, np.isin(row.spectrum.x, x)]
    table = replace(rows[-1].spectrum, x=x, y=y)
    return rows, table.with_warning(warning) if warning else table


def _holding(rows: Sequence[_Row], x: NDArray) -> list[_Row]:
    return [row for row in rows if np.isin(x, row.spectrum.x).all()]


def _described(number: int, rows: Sequence[_Row], x: NDArray) -> str:
    holding = _holding(rows, x)
    cases = [*dict.fromkeys(row.opening.case for row in holding)]
    more = f" and {len(cases) - 3} more" if len(cases) > 3 else ""
    return (
        f"{number}: {x.size} wavenumbers from {x[0]:g} to {x[-1]:g} cm-1, in {len(holding)} "
        f"spectra ({', '.join(cases[:3])}{more})"
    )
