"""What can be put under a simulated probe."""

from typing import Annotated

from pydantic import Field

from ..spectra import Record

Fraction = Annotated[float, Field(ge=0, le=1)]

CONTAMINANTS = ("blood", "char", "dye", "air_gap", "ambient_light")


class Tissue(Record):
    """One site of one simulated patient. The same numbers give the same tissue on every rig."""

    patient: int = Field(default=0, ge=0)
    site: int = Field(default=0, ge=0)
    tumour_fraction: Fraction = 0
    blood: Fraction = 0
    char: Fraction = 0
    dye: Fraction = 0
    air_gap: Fraction = 0
    """0 is full contact; at 1 the probe is in the air."""
    ambient_light: Fraction = 0
    """1 is an unshielded theatre lamp."""

    @property
    def truth(self) -> str:
        """The main contaminant if there is one, else "tumour" or "non-tumour"."""
        worst = max(CONTAMINANTS, key=lambda name: getattr(self, name))
        if getattr(self, worst) > 0:
            return worst.replace("_", "-")
        return "tumour" if self.tumour_fraction > 0 else "non-tumour"


Sample = Tissue | str
"""Tissue, or the name of a standard as a procedure's step gives it, such as "neon"."""
