"""What the daemon knows about a model without importing the classifier."""

from pydantic import Field

from ..spectra import Record
from .instrument import Modality


class ModelCard(Record):
    hash: str
    """SHA-256 of the model file, in hex."""
    method: str
    modality: Modality
    wavenumbers_cm1: tuple[float, ...]
    """The axis that the model reads; a QCL rig can step through exactly these."""
    simulated: bool
    assume_independent: bool
    """Trained without patient ids, so it cannot be approved for cases."""
    bench_only: str = ""
    """Any other reason why it cannot be approved for cases."""
    organs: tuple[str, ...] = ()
    """Those of the cases that it was trained on; none if they are not known."""
    living: bool = False
    """Whether those cases had both classes measured on living tissue."""
    parent: str = ""
    """The hash of the model that it was adapted from."""
    validation: dict[str, float | dict[str, float | None] | None] = Field(default_factory=dict)
    """Held-out figures. `missed_by_fraction` is keyed by the tumour's share of the spot."""
    warnings: tuple[str, ...] = ()

    @property
    def validated_sites(self) -> int | None:
        sites = self.validation.get("sites_per_face")
        return int(sites) if isinstance(sites, float | int) else None
