"""What each of a study's diagnoses means: tumour, non-tumour, excluded, or still pending."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pydantic_core import from_json

from ...protocol import study
from ..storage.archive import Archive
from ..storage.entries import Kind
from ..storage.journal import Entry

FIXED: dict[str, study.Meaning] = {
    **dict.fromkeys(("tumour", "tumor"), "tumour"),
    **dict.fromkeys(("non tumour", "non tumor", "nontumour", "nontumor"), "non-tumour"),
    **dict.fromkeys(("excluded", "not assessable"), "excluded"),
    **dict.fromkeys(("", "pending"), "pending"),
}
"""Wordings that say what they mean."""


def wording_key(text: str) -> str:
    return " ".join(text.casefold().replace("-", " ").replace("_", " ").split())


def remembered(archive: Archive) -> dict[str, study.LabelEntry]:
    """By `wording_key`, what each diagnosis meant when it was last stored or corrected."""
    entries = [*archive.journal.distinct(Kind.LABEL), *archive.journal.distinct(Kind.MEANING)]
    labels = (entry.read(study.LabelEntry) for entry in sorted(entries))
    return {wording_key(label.diagnosis): label for label in labels if label.diagnosis}


def worded(labels: Iterable[Entry]) -> Iterator[tuple[str, Entry]]:
    """Each with its `wording_key`. Thousands share a body, which is parsed once."""
    keys: dict[str, str] = {}
    for entry in labels:
        if entry.body not in keys:
            keys[entry.body] = wording_key(entry.read(study.LabelEntry).diagnosis)
        yield keys[entry.body], entry


def by_wording(archive: Archive) -> dict[str, list[Entry]]:
    """By `wording_key`, the newest label of each site."""
    newest = {entry.subject: entry for entry in archive.journal.find(Kind.LABEL)}
    found: dict[str, list[Entry]] = {}
    for key, entry in worded(newest.values()):
        found.setdefault(key, []).append(entry)
    return found


def listing(archive: Archive) -> study.Meanings:
    """A wording comes twice if an amendment changed its meaning at only some of its sites."""
    known, sites, found = remembered(archive), by_wording(archive), []
    for key in sorted(known.keys() - FIXED.keys()):
        counts = Counter[study.Meaning]({known[key].meaning: 0})
        for body, count in Counter(entry.body for entry in sites.get(key, ())).items():
            counts[from_json(body)["meaning"]] += count
        found += (
            study.Wording(diagnosis=known[key].diagnosis, meaning=meaning, sites=count)
            for meaning, count in counts.items()
        )
    return study.Meanings(meanings=tuple(found))
