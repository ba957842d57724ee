"""What went wrong and what to do about it, for someone who has buttons and no command line."""

from contextlib import suppress

from pydantic import ValidationError

from ..protocol import Reason, RefusedError, Remedy
from ..protocol.outcomes import action_for, sentences

REMEDIES = {
    Remedy.ARM: "Arm the laser",
    Remedy.CLEAR_FAULT: "Put that right, then press “Clear fault”",
    Remedy.END_LIVING: "If the probe touches no patient, choose excised tissue in the top bar",
    Remedy.CONFIRM_CASE: "Confirm the patient",
    Remedy.CHECK_PLACE: "Check the next site and press again",
    Remedy.SHORTER_RECIPE: "Choose the quick exposure",
    Remedy.APPROVE_MODEL: "Approve it under Models, or open the case without a model",
    Remedy.LIST_CASES: "Check the code in the list of cases",
    Remedy.LIST_MODELS: "Choose one under Models",
    Remedy.LIST_MEASUREMENTS: "Choose another measurement",
    Remedy.CALIBRATION: "Calibrate the instrument",
    Remedy.BACKGROUND: "Take a new background",
    Remedy.DAILY_CHECK: "Run the daily check",
    Remedy.CLEAN_TIP: "Clean the tip and press again",
}

TOO_LATE = "That came too late to be safe. Press again."

_FIELDS = {
    "case": "The case code",
    "patient": "The patient's study code",
    "by": "Your name",
    "faces": "The list of faces",
    "sites_per_face": "The number of sites",
}
_MISTAKES = {
    "missing": "is empty. Fill it in",
    "string_too_short": "is empty. Fill it in",
    "too_short": "is empty. Fill it in",
    "string_too_long": "is too long. Use at most {max_length} characters",
    "too_long": "is too long. Name at most {max_length}",
    "string_pattern_mismatch": "has a character that cannot be used. Type it by hand",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
}


def refusal_text(error: RefusedError) -> str:
    if error.code == "expired":
        return TOO_LATE
    return f"{error.problem} {REMEDIES[error.remedy]}." if error.remedy else str(error)


def mistake_text(error: ValidationError) -> str:
    """Of the first field of a form that was filled in wrongly."""
    mistake = error.errors(include_url=False)[0]
    key = next((part for part in reversed(mistake["loc"]) if isinstance(part, str)), "request")
    subject = _FIELDS.get(key, f"The {key.replace('_', ' ')}")
    if key == "faces" and isinstance(mistake["loc"][-1], int):
        subject = f"The name of face {mistake['loc'][-1] + 1}"
    wording = _MISTAKES.get(mistake["type"], "is not valid. Check it")
    return f"{subject} {wording.format(**mistake.get('ctx', {}))}."


def seen_and_action(code: str, detail: str, remedy: Remedy | None = None) -> tuple[str, str]:
    """A detail says what was seen and then what to do. A screen gives that advice only once."""
    seen, *advice = sentences(TOO_LATE if code == "expired" else detail)
    action = " ".join(advice).removesuffix(".")
    if code == Reason.DIRTY_TIP:
        remedy = Remedy.CLEAN_TIP
    if remedy:
        action = REMEDIES[remedy]
    else:
        with suppress(ValueError):
            action = action_for(Reason(code), detail)
    return seen, action or "Call the technician"
