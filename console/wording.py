"""The words for results, shared by the pages and the printed report."""

from ..protocol import Measurement, Reason

RESULTS = {
    "tumour": "Tumour",
    "non-tumour": "No tumour detected",
    "uncertain": "Uncertain",
    "no-result": "No result",
    "recorded": "Recorded",
}

FACE_STATES = {
    "positive": "Positive",
    "unresolved": "Unresolved",
    "not-measured": "Not measured",
    "none-detected": "None detected",
    "collected": "Recorded",
}

MODEL_FIGURES = {
    "tumour_called": "Tumour found",
    "missed": "Tumour missed",
    "false_alarms": "False alarms",
    "decided": "Spectra decided",
}

LIMITS = (
    "The probe samples one small spot at the surface. It says nothing about the tissue between "
    "sites, and cannot show a clearance in millimetres.",
    "False alarms add up: at 95% specificity, 30 independent clean sites raise at least one alarm "
    "79% of the time. A positive is never outvoted, since that would erase a small true focus.",
)


def result_of(measurement: Measurement) -> str:
    """A key of `RESULTS`. A hidden call, and collecting with no model, are both `recorded`."""
    if measurement.outcome is None or measurement.reason is Reason.NO_MODEL:
        return "recorded"
    return measurement.outcome.value
