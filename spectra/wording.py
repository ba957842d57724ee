"""Counts and shares, written alike in every message and report."""

_PLURALS = {"spectrum": "spectra", "entry": "entries", "diagnosis": "diagnoses"}


def counted(number: float, noun: str) -> str:
    """As in "1 simulated spectrum" or "2,000 patients"."""
    *before, last = noun.split()
    if number != 1:
        last = _PLURALS.get(last, f"{last}s")
    return " ".join((f"{number:,.0f}", *before, last))


def percent(share: float) -> str:
    """NaN stands for a share of nothing."""
    return f"{share:.1%}" if share == share else "-"
