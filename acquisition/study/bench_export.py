"""The spectra that were measured outside cases, as one table."""

from ...protocol import RefusedError
from ...protocol.tables import kind_of, measurement_table
from ...spectra import Progress, Spectra, no_progress
from ...spectra.wording import counted
from ..storage.archive import Archive
from ..storage.entries import Kind


def bench_table(archive: Archive, progress: Progress = no_progress) -> Spectra:
    """All but the voided. One that the model refused is kept: on a bench it may be a standard."""
    chosen = [
        each
        for each in archive.measurements()
        if not (each.site or each.void) and archive.journal.get(Kind.SPECTRUM, each.id)
    ]
    if not chosen:
        raise RefusedError(
            "not-found", "No spectrum was measured outside a case. Leave out --bench for the cases."
        )
    rows = []
    for measurement in chosen:
        spectrum, arrays = archive.spectrum(measurement.id)
        rows.append((measurement, spectrum.to_spectra(arrays)))
        progress("Reading the spectra", len(rows), len(chosen))
    alike = [row for row in rows if kind_of(row[1]) == kind_of(rows[-1][1])]
    table = measurement_table(alike)
    if len(alike) == len(rows):
        return table
    return table.with_warning(
        f"Left out {counted(len(rows) - len(alike), 'spectrum')} of another kind than the newest. "
        "The console can save any measurements that you select."
    )
