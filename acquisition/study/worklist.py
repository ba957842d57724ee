"""The sites that go out to pathology."""

from ...protocol import study
from ..storage.archive import Archive
from ..storage.entries import Kind
from .case import Case, case_headers


def worklist(archive: Archive, query: study.GetWorklist) -> study.Worklist:
    """One row per site. It shows no outcome, so the pathologist stays blind."""
    if query.case is not None:
        headers = [Case.load(archive, query.case).header]
    else:  # with one beyond the limit, to tell whether there are more
        end = query.limit and query.offset + query.limit + 1
        headers = case_headers(archive, slice(query.offset, end))
    listed = headers[: query.limit]
    cases = [header.opening.case for header in listed]
    if query.pending_only:
        cases = [case for case in cases if not _all_labelled(archive, case)]
    rows = {
        site.code: study.WorklistRow(
            case=site.case,
            site=site.code,
            patient=site.patient,
            specimen=site.specimen,
            face=site.face,
            label=measurement.label,
        )
        for measurement in archive.of_cases(cases)
        if (site := measurement.site)
        and measurement.void is None
        and not (query.pending_only and measurement.label)
    }
    return study.Worklist(rows=tuple(rows.values()), more=len(listed) < len(headers))


def _all_labelled(archive: Archive, case: str) -> bool:
    """True of nearly every old case, and far cheaper than reading its measurements."""
    meanings = archive.journal.fields(Kind.LABEL, case, "meaning")
    codes = archive.journal.fields(Kind.OUTCOME, case, "site.code").values()
    return all(meanings.get(code, "pending") != "pending" for code in codes)
