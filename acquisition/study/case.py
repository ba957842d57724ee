"""One case: its specimens, what each face has shown, and where the probe goes next."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Self

from ...protocol import Measurement, Outcome, Place, Reason, RefusedError, Remedy, study
from ..storage.archive import Archive
from ..storage.entries import Kind
from .scope import notice

_INCOMPLETE = "Part of this case's record was lost to damage, so results may be missing."


def specimen_name(index: int) -> str:
    return "A" * (index // 26) + chr(ord("A") + index % 26)


def usable(measurement: Measurement) -> bool:
    """Whether it counts towards a face's coverage. Unscored spectra do, when collecting."""
    return measurement.void is None and measurement.reason in (None, Reason.NO_MODEL)


@dataclass
class Case:
    header: study.CaseHeader
    specimens: dict[str, study.SpecimenPlan]
    measurements: list[Measurement]
    corrections: list[study.Correction] = field(default_factory=list)
    incomplete: bool = False

    @classmethod
    def load(cls, archive: Archive, code: str) -> Self:
        journal = archive.journal
        if not (opened := journal.find(Kind.CASE, subjects=[code.casefold()])):
            raise RefusedError("not-found", f"There is no case {code!r}.", Remedy.LIST_CASES)
        header = header_of(archive, opened[0].read(study.CaseHeader))
        code = header.opening.case
        plans = journal.find(Kind.SPECIMEN, scope=code)
        return cls(
            header,
            {entry.subject: entry.read(study.SpecimenPlan) for entry in plans},
            archive.of_case(code),
            [entry.read(study.Correction) for entry in journal.find(Kind.CORRECTION, scope=code)],
            is_incomplete(archive, code),
        )

    @property
    def code(self) -> str:
        return self.header.opening.case

    def face(self, specimen: str, face: str) -> study.FaceRef:
        """The face as the case spells it."""
        name = specimen.upper()
        for known in self.specimens[name].faces if name in self.specimens else ():
            if known.casefold() == face.casefold():
                return study.FaceRef(specimen=name, face=known)
        choices = "; ".join(f"{n}: {', '.join(plan.faces)}" for n, plan in self.specimens.items())
        raise RefusedError("not-found", f"No face {face!r} on {specimen!r}. There are {choices}.")

    def sites(self, at: study.FaceRef | None = None) -> dict[int, list[Measurement]]:
        """Each site's measurements, on one face or in the whole case."""
        sites = defaultdict(list)
        for measurement in self.measurements:
            site = measurement.site
            if site and (at is None or (site.specimen, site.face) == (at.specimen, at.face)):
                sites[site.number].append(measurement)
        return sites

    def place_of(self, number: int) -> Place:
        """Where a measured site lies, after any correction."""
        tries = self.sites().get(number)
        if not tries or tries[0].site is None:
            raise RefusedError("not-found", f"The case has no site {number}.")
        return tries[0].site.place

    def covered(self, at: study.FaceRef) -> int:
        return sum(any(map(usable, tries)) for tries in self.sites(at).values())

    def next_face(self, after: study.FaceRef) -> study.FaceRef:
        """The first face from here on, round the specimen, that is short of its plan."""
        plan = self.specimens[after.specimen]
        start = plan.faces.index(after.face)
        ring = (*plan.faces[start:], *plan.faces[:start])
        faces = (study.FaceRef(specimen=after.specimen, face=face) for face in ring)
        return next((at for at in faces if self.covered(at) < plan.sites_per_face), after)

    def next_place(self, at: study.FaceRef) -> Place:
        """A site that has only failed comes up again."""
        failed = (number for number, tries in self.sites(at).items() if _only_failed(tries))
        number = next(failed, max(self.sites(), default=0) + 1)
        return Place(case=self.code, number=number, **dict(at))

    def notice(self, *, living: bool) -> str:
        return notice(self.header, self.specimens.values(), living=living)

    def summary(self, next_place: Place | None) -> study.CaseSummary:
        living = any(plan.kind == "cavity" for plan in self.specimens.values()) or any(
            measurement.living for measurement in self.measurements
        )
        return study.CaseSummary(
            notice=_INCOMPLETE if self.incomplete else self.notice(living=living),
            header=self.header,
            specimens=tuple(
                study.SpecimenSummary(
                    name=name,
                    plan=plan,
                    faces=tuple(
                        self._face_summary(study.FaceRef(specimen=name, face=face))
                        for face in plan.faces
                    ),
                )
                for name, plan in self.specimens.items()
            ),
            measurements=tuple(measurement.shown() for measurement in self.measurements),
            corrections=tuple(self.corrections),
            next_place=next_place,
        )

    def _face_summary(self, at: study.FaceRef) -> study.FaceSummary:
        sites, planned = self.sites(at).values(), self.specimens[at.specimen].sites_per_face
        shown = [measurement.shown() for tries in sites for measurement in tries]
        standing = [measurement for measurement in shown if measurement.void is None]
        # Neither a later negative nor a void turns doubt into "none detected".
        doubt = any(m.outcome in (Outcome.TUMOUR, Outcome.UNCERTAIN) for m in shown)
        if any(measurement.outcome is Outcome.TUMOUR for measurement in standing):
            state = "positive"
        elif not standing and not doubt:
            state = "not-measured"
        elif (
            doubt or self.incomplete or self.covered(at) < planned or any(map(_only_failed, sites))
        ):
            state = "unresolved"
        elif all(m.outcome is Outcome.NON_TUMOUR for m in shown if usable(m)) and not any(
            measurement.outcome is None for measurement in shown
        ):
            state = "none-detected"
        else:
            state = "collected"
        shaves = tuple(name for name, plan in self.specimens.items() if plan.reexcises == at)
        return study.FaceSummary(
            face=at.face,
            state=state,
            sites=self.covered(at),
            planned=planned,
            reexcised_by=shaves,
            settled=bool(shaves)
            if state == "positive"
            else state in ("none-detected", "collected"),
        )


def case_headers(archive: Archive, which: slice = slice(None)) -> list[study.CaseHeader]:
    """Oldest first, without their closing times."""
    opened = [entry.read(study.CaseHeader) for entry in archive.journal.each(Kind.CASE, which)]
    corrected = {entry.subject for entry in archive.journal.find(Kind.PATIENT_CORRECTION)}
    return [
        _corrected(archive, each) if each.opening.case in corrected else each for each in opened
    ]


def header_of(archive: Archive, opened: study.CaseHeader) -> study.CaseHeader:
    header = _corrected(archive, opened)
    closed = archive.journal.find(Kind.CASE_CLOSED, scope=opened.opening.case)
    return header.model_copy(update={"closed": closed[0].stored_at}) if closed else header


def is_incomplete(archive: Archive, case: str) -> bool:
    """Whether an entry was lost while the case was open. It may have been a positive."""
    if not archive.lost:
        return False
    opened = archive.named(Kind.CASE, case.casefold()).seq
    rebuilt = any(entry.seq < opened for entry in archive.journal.find(Kind.OUTCOME, scope=case))
    closed = archive.journal.find(Kind.CASE_CLOSED, scope=case)
    return rebuilt or any(
        opened < seq and not (closed and closed[0].seq < seq) for seq in archive.lost
    )


def _corrected(archive: Archive, opened: study.CaseHeader) -> study.CaseHeader:
    entries = archive.journal.find(Kind.PATIENT_CORRECTION, subjects=[opened.opening.case])
    if not (corrections := tuple(entry.read(study.PatientCorrection) for entry in entries)):
        return opened
    opening = opened.opening.model_copy(update={"patient": corrections[-1].change.patient})
    return opened.model_copy(update={"opening": opening, "patient_corrections": corrections})


def _only_failed(tries: list[Measurement]) -> bool:
    return not any(map(usable, tries)) and any(m.void is None for m in tries)
