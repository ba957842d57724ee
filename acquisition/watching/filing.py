"""Stores a saved file as a measurement, at the site that was shown, and has it scored."""

import hashlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from ...calibration.saved_files import SavedFiles
from ...protocol import (
    Check,
    Measurement,
    Place,
    Reason,
    RefusedError,
    Site,
    Spectrum,
    Started,
    Verdict,
    study,
)
from ...protocol.wire import new_id
from ..instrument.session import RigSession
from ..instrument.timekeeper import Stopwatch
from ..measuring.outcomes import Pending, Recorder, no_result_for
from ..measuring.outlets import Outlets
from ..measuring.scoring import Scoring
from ..storage.database import StorageError
from ..storage.entries import Kind, OriginalFile, RawFrames
from ..storage.journal import Draft
from ..study.case import Case, usable
from ..study.cases import CaseBook
from .saved_file import SavedFile, same_spectrum

_OTHERS_COMPARED = 20
"""The newest measurements that a file is compared with, besides those of its case."""


@dataclass(frozen=True)
class Shown:
    """What the screens said at one moment. There is no place on the bench."""

    place: Place | None
    confirmed: bool
    last_number: int

    @property
    def case(self) -> str | None:
        return self.place.case if self.place else None


class Filing:
    """Only `shown` may be called off the command queue, so no command changes the case midway."""

    def __init__(
        self,
        rig: RigSession,
        recorder: Recorder,
        scoring: Scoring,
        cases: CaseBook,
        outlets: Outlets,
        check_disk: Callable[[], Check],
    ) -> None:
        assert isinstance(rig.unit.technique, SavedFiles)
        self.technique = rig.unit.technique
        self._rig = rig
        self._archive = rig.archive
        self._recorder = recorder
        self._scoring = scoring
        self._cases = cases
        self._outlets = outlets
        self._check_disk = check_disk

    @property
    def wavenumbers_cm1(self) -> tuple[float, ...] | None:
        return self._scoring.wavenumbers_cm1

    def shown(self) -> Shown:
        number, case = self._recorder.last_number, self._cases.status()
        return Shown(case and case.next_place, case is None or case.confirmed, number)

    def keep_aids(self) -> None:
        """The calibration and the like go with the set-up, so that every spectrum can be traced."""
        setup = self._rig.unit.setup.id
        kept = {entry.scope for entry in self._archive.journal.find(Kind.FILE, subjects=[setup])}
        for path in self.technique.aids():
            content = path.read_bytes()
            if (digest := hashlib.sha256(content).hexdigest()) not in kept:
                self._archive.journal.append(_draft(setup, SavedFile(path, content, digest, None)))

    def attach(self, measurement_id: str, saved: SavedFile) -> None:
        """Another format of a measurement is stored with it, unless that has been erased."""
        if self._archive.journal.get(Kind.REQUEST, measurement_id):
            self._archive.journal.append(_draft(measurement_id, saved))

    def void_part(self, measurement_id: str) -> None:
        if (part := self._stored(measurement_id)) and usable(part):
            text = "Its file went on growing after it was read"
            note = study.Annotate(measurement=measurement_id, by="margent", text=text, void=True)
            self._cases.annotate(note)

    def measure(
        self,
        saved: SavedFile,
        shown: Sequence[Shown],
        obstacle: Verdict | None,
        alike: Sequence[str],
        changed_s: float,
        waited_s: float,
    ) -> str | None:
        """Returns the measurement's id. Raises `StorageError` if nothing was stored.

        `alike` are recent measurements with the same spectrum. The file last changed at
        `changed_s`, and then had to be left alone for `waited_s`.
        """
        self._recorder.flush()
        if not (disk := self._check_disk()).ok:
            raise StorageError(disk.detail)
        then = next((each for each in reversed(shown) if each.place), shown[-1])
        try:
            case = then.place and self._case(then.place.case)
        except RefusedError:
            return None  # its patient has been erased meanwhile
        number = self._recorder.last_number + 1
        site = case and then.place and self._cases.site_at(case, then.place, number)
        if case and site:
            obstacle = obstacle or self._doubt_about(site, case, shown)
            obstacle = obstacle or self._copy(saved, site, case, alike)
        if saved.spectra is None:
            obstacle = Verdict.no_result(Reason.UNREADABLE_FILE, f"{saved.name}: {saved.problem}")
        started = self._describe(saved, case, site, number, waited_s)
        self._recorder.begin(started, _draft(started.id, saved))
        pending = Pending(started, Stopwatch(self._rig.timekeeper, changed_s), [], saved.sample_id)
        self._outlets.last_press.begin(started)
        self._outlets.publish(started)
        try:
            verdict = obstacle or self._assess(saved, pending)
        except Exception as error:  # noqa: BLE001  (whatever happens, the request gets an outcome)
            verdict = no_result_for(error)
        self._recorder.decide(pending, verdict)
        return started.id

    def _case(self, code: str) -> Case:
        current = self._cases.current
        return current if current and current.code == code else Case.load(self._archive, code)

    def _doubt_about(self, site: Site, case: Case, shown: Sequence[Shown]) -> Verdict | None:
        tries = case.sites().get(site.number, ())
        if not all(each.confirmed for each in shown):
            seen = "The file came before the patient was confirmed."
        elif shown[0].place != shown[-1].place:
            seen = "The file came just as the site changed."
        elif case.header.closed:
            seen = "The case was closed before the file was finished."
        elif any(usable(made) and made.number > shown[0].last_number for made in tries):
            seen = "Another file had come for the same site."
        else:
            return None
        return Verdict.no_result(Reason.UNKNOWN_SITE, f"{seen} Measure the site again.")

    def _copy(
        self, saved: SavedFile, site: Site, case: Case, alike: Sequence[str]
    ) -> Verdict | None:
        """An earlier site's spectrum must not clear this one."""
        same = self._archive.journal.find(Kind.FILE, scope=saved.digest) if saved.digest else []
        earlier = filter(None, map(self._stored, {*alike, *(entry.subject for entry in same)}))
        if any(_bars(made, site) for made in earlier) or self._is_stored(saved, site, case):
            detail = "The file holds the spectrum of an earlier measurement. Measure the site anew."
            return Verdict.no_result(Reason.REPEATED_FILE, detail)
        return None

    def _is_stored(self, saved: SavedFile, site: Site, case: Case) -> bool:
        """After a restart only the journal knows what the instrument's program may save again."""
        journal = self._archive.journal
        before = self._archive.page(newest_first=True, limit=_OTHERS_COMPARED)
        ids = {made.id for made in (*case.measurements, *before) if _bars(made, site)}
        stored = (self._archive.spectrum(each) for each in ids if journal.get(Kind.SPECTRUM, each))
        return saved.spectra is not None and any(
            same_spectrum(body.to_spectra(arrays), saved.spectra) for body, arrays in stored
        )

    def _stored(self, measurement_id: str) -> Measurement | None:
        exists = self._archive.journal.get(Kind.OUTCOME, measurement_id) is not None
        return self._archive.measurement(measurement_id) if exists else None

    def _describe(
        self, saved: SavedFile, case: Case | None, site: Site | None, number: int, waited_s: float
    ) -> Started:
        rig, service = self._rig, self._rig.settings.service
        living = rig.tissue.declared or bool(
            case and site and case.specimens[site.specimen].kind == "cavity"
        )
        card = self._scoring.card_for(case, living=living)
        return Started(
            id=new_id(),
            number=number,
            time=datetime.now(UTC),
            site=site,
            recipe="margin" if case else "bench",
            expected_s=0,
            deadline_s=waited_s + (service.deadline_s if case else service.bench_deadline_s),
            blind=case is not None and case.header.opening.blind,
            simulated=rig.unit.instrument.simulated
            or bool(saved.spectra and saved.spectra.simulated),
            living=living,
            model=card and card.hash,
        )

    def _assess(self, saved: SavedFile, pending: Pending) -> Verdict:
        started, unit = pending.started, self._rig.unit
        assert saved.spectra is not None
        read = replace(saved.spectra, sample_ids=[saved.sample_id], simulated=started.simulated)
        taken = [self.technique.frames(read, self.wavenumbers_cm1 if started.model else None)]
        raw = RawFrames.of(taken, unit.setup, complete=True)
        drafts = [Draft(Kind.FRAMES, started.id, *raw, number=started.number)]
        deadline_s = time.perf_counter() + self._rig.settings.service.deadline_s
        try:
            spectrum, arrays = Spectrum.of(
                self.technique.spectrum(taken, {}), started.id, {}, taken
            )
            drafts.append(Draft(Kind.SPECTRUM, started.id, spectrum, arrays, number=started.number))
            score = self._scoring.start(started, spectrum, arrays, deadline_s)
        finally:
            self._recorder.keep(*drafts)
        self._outlets.publish(spectrum, arrays)
        return self._scoring.verdict(score, pending, deadline_s)


def _bars(earlier: Measurement, site: Site) -> bool:
    """Whether its spectrum is refused here. Only this site's own no-result may come again."""
    is_here = earlier.site is not None and earlier.site.code == site.code
    return usable(earlier) or earlier.void is not None or not is_here


def _draft(subject: str, saved: SavedFile) -> Draft:
    arrays = {"file": np.frombuffer(saved.content, np.uint8)} if saved.digest else {}
    return Draft(Kind.FILE, subject, OriginalFile(name=saved.name), arrays, scope=saved.digest)
