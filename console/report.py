"""The printable report of one case."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np

from ..protocol import Arrays, Measurement, Message, RefusedError, commands, study
from ..protocol.client import expect
from ..spectra.report import (
    NEUTRAL_COLOUR,
    NON_TUMOUR_COLOUR,
    TUMOUR_COLOUR,
    UNCERTAIN_COLOUR,
    render,
)
from .wording import FACE_STATES, LIMITS, MODEL_FIGURES, RESULTS, result_of

Ask = Callable[[commands.Command], tuple[Message, Arrays]]

_WIDTH, _HEIGHT = 1000, 260
_TICK_STEPS_CM1 = [digit * 10**power for power in range(9) for digit in (1, 2, 5)]
_COLOURS = {
    "tumour": TUMOUR_COLOUR,
    "non-tumour": NON_TUMOUR_COLOUR,
    "uncertain": UNCERTAIN_COLOUR,
    "no-result": NEUTRAL_COLOUR,
    "recorded": NEUTRAL_COLOUR,
}


def case_report(ask: Ask, case: str) -> str:
    """Self-contained HTML. `ask` answers a query with its reply and arrays."""
    summary = expect(ask(study.GetCase(case=case))[0], study.CaseSummary)
    on_face: dict[tuple[str, str], list[Measurement]] = defaultdict(list)
    for measurement in summary.measurements:
        if measurement.site:
            on_face[measurement.site.specimen, measurement.site.face].append(measurement)
    models = expect(ask(study.ListModels())[0], study.Models).models
    return render(
        "margent.console",
        "case.html",
        summary=summary,
        charts={face: _chart(ask, measurements) for face, measurements in on_face.items()},
        model=next((entry for entry in models if entry.card.hash == summary.header.model), None),
        calibrations=_calibrations(ask, summary.measurements),
        printed=datetime.now(UTC),
        utc=lambda when: f"{when.astimezone(UTC):%Y-%m-%d %H:%M} UTC",
        result_of=result_of,
        results=RESULTS,
        face_states=FACE_STATES,
        model_figures=MODEL_FIGURES,
        colours=_COLOURS,
        limits=LIMITS,
    )


def _chart(ask: Ask, measurements: Sequence[Measurement]) -> dict[str, Any] | None:
    """One face's spectra, stacked, each scaled to its own range. Drawn in SVG by the template."""
    spectra = []
    for measurement in measurements:
        with suppress(RefusedError):  # a fault may have ended it before there was a spectrum
            _, arrays = ask(commands.GetSpectrum(measurement=measurement.id))
            finite = np.isfinite(arrays["y"])
            if finite.any():
                spectra.append((measurement, arrays["x"][finite], arrays["y"][finite]))
    if not spectra:
        return None
    span = min(x.min() for _, x, _ in spectra), max(x.max() for _, x, _ in spectra)
    step, traces = 60, []
    for index, (measurement, x, y) in enumerate(spectra):
        across = np.interp(x, span, (0, _WIDTH))
        down = np.interp(y, (y.min(), y.max()), (_HEIGHT, 0)) + index * step
        points = " ".join(f"{a:.1f},{d:.0f}" for a, d in zip(across, down, strict=True))
        traces.append((measurement, points, _HEIGHT + index * step))
    apart = next(each for each in _TICK_STEPS_CM1 if span[1] - span[0] <= 6.5 * each)
    ticks = np.arange(np.ceil(span[0] / apart) * apart, span[1] + 1e-9, apart)
    return {
        "traces": traces,
        "axis": traces[-1][2] + 15,
        "ticks": [
            (f"{tick:g}", round(float(np.interp(tick, span, (0, _WIDTH))))) for tick in ticks
        ],
    }


def _calibrations(
    ask: Ask, measurements: Sequence[Measurement]
) -> list[tuple[str, str, commands.CalibrationSummary | None]]:
    """The kind, id and findings of each record that was applied."""
    applied = {key: kind for each in measurements for kind, key in each.calibrations.items()}
    known = {}
    for kind in set(applied.values()):
        query = commands.ListCalibrations(kind=kind, limit=commands.PAGE_SIZE)
        known |= {r.id: r for r in expect(ask(query)[0], commands.Calibrations).calibrations}
    return [(kind, key, known.get(key)) for key, kind in applied.items()]
