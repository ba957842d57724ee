"""What the rigs with a laser share: one exposure at a time, which `make_safe` ends."""

from abc import abstractmethod
from collections.abc import Callable
from threading import Event

from ..protocol import Check, Instrument, NoResultError, Reason
from .background import Halt
from .clock import Clock
from .spectrometer import ExposureT, InstrumentError, SettingsT, Spectrometer


class LaserRig(Spectrometer[SettingsT, ExposureT]):
    def __init__(self, settings: SettingsT, clock: Clock | None = None) -> None:
        super().__init__(settings, clock)
        self._instrument: Instrument | None = None
        self._connected = False
        self._halt = Halt()

    def describe(self) -> Instrument:
        if self._instrument is None:
            raise not_connected()
        return self._instrument

    def make_safe(self) -> None:
        self._halt.set()
        try:
            self._darken()
        finally:
            self._halt.set()  # an exposure begun meanwhile may have lost some of its light

    @abstractmethod
    def _darken(self) -> None:
        """Raises `InstrumentError` unless the laser is confirmed off."""

    def _begin(self, stop: Event) -> Halt:
        """The flag that ends this exposure, through `stop` or `make_safe`."""
        self._halt = halt = Halt(stop)
        halt.raise_if_set()
        if not self._connected:
            raise not_connected()
        return halt


def attempt(role: str, address: str, trial: Callable[[], object]) -> Check:
    try:
        trial()
    except NoResultError as error:
        return Check(name=role, ok=False, detail=error.detail, reason=error.reason)
    return Check(name=role, ok=True, detail=f"Answers on {address}.")


def not_connected() -> InstrumentError:
    return InstrumentError(
        Reason.DEVICE_UNREACHABLE, "The rig is not connected. Check its cables, and reconnect."
    )
