"""A model's live calls beside final pathology."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import get_args

from ...protocol import Measurement, Outcome, study
from ..storage.archive import Archive
from .case import case_headers

# As on a face: a later negative takes back neither a positive nor a doubt. None is a hidden call.
_PRECEDENCE = (None, Outcome.TUMOUR, Outcome.UNCERTAIN, Outcome.NON_TUMOUR, Outcome.NO_RESULT)


def compare(archive: Archive, model: str) -> study.ModelComparison:
    """Each site counts once, however often it was measured."""
    counts, missed = {meaning: Counter[str]() for meaning in get_args(study.Meaning)}, []
    for call in _calls(archive, model):
        meaning = call.label.meaning if call.label else "pending"
        counts[meaning][call.outcome or "hidden"] += 1
        if meaning == "tumour" and call.outcome is Outcome.NON_TUMOUR:
            missed.append(call)
    return study.ModelComparison(model=model, counts={**counts}, missed=tuple(missed))


def _calls(archive: Archive, model: str) -> Iterator[Measurement]:
    """The measurement that stands for each site. Only one case's are held at a time."""
    cases = [header.opening.case for header in case_headers(archive) if header.model == model]
    for _, of_case in groupby(archive.of_cases(cases), lambda made: made.site and made.site.case):
        sites: defaultdict[str, list[Measurement]] = defaultdict(list)
        for made in of_case:
            if made.site and made.model == model and made.void is None:
                sites[made.site.code].append(made.shown())
        for tries in sites.values():
            yield min(tries, key=lambda made: _PRECEDENCE.index(made.outcome))
