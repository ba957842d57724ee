"""The one interface that every rig offers."""

from abc import ABC, abstractmethod
from functools import cache
from importlib.metadata import entry_points
from threading import Event
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import Field

from ..protocol import Estimate, Frames, Health, Instrument, NoResultError
from ..spectra import InputError, Record
from .clock import Clock


class InstrumentError(NoResultError):
    """A device failed. The daemon latches it, disarms and reconnects."""


class RigSettings(Record):
    """The `[rig]` table of a settings file. Each rig adds its devices."""

    type: str
    """The rig's name in the `margent.rigs` entry-point group."""
    probe_id: str = Field(min_length=1)
    simulated: bool = False
    """True when the addresses lead to emulators; the mark follows every measurement."""

    def addresses(self) -> tuple[str, ...]:
        """The ports this rig opens. One daemon at a time may hold each."""
        return ()


SettingsT = TypeVar("SettingsT", bound=RigSettings)
ExposureT = TypeVar("ExposureT")


class Spectrometer(ABC, Generic[SettingsT, ExposureT]):
    """Small and blocking. One thread calls it, but any may call `make_safe` and `give_way`."""

    Settings: ClassVar[type[RigSettings]] = RigSettings

    def __init__(self, settings: SettingsT, clock: Clock | None = None) -> None:
        """Opens nothing."""
        self.settings = settings
        self.clock = clock or Clock()

    @abstractmethod
    def connect(self) -> None:
        """Open or reopen every link, switch the light off first, and check identities."""

    @abstractmethod
    def describe(self) -> Instrument:
        """The identity read by `connect`. Sends nothing."""

    @abstractmethod
    def check(self) -> Health:
        """Try each device without emitting, even if `connect` failed. Never raises."""

    def give_way(self) -> None:
        """An exposure waits, so a `check` under way may leave out what `acquire` checks anyway."""

    @abstractmethod
    def estimate(self, exposure: ExposureT) -> Estimate:
        """Sends nothing. Raises `InputError` for an exposure that the rig cannot make."""

    @abstractmethod
    def acquire(self, exposure: ExposureT, stop: Event) -> Frames:
        """Return only frames begun after this call, and end dark however it ends.

        Raises `NoResultError` with reason `stopped` soon after `stop` is set, and
        `InstrumentError` when a device fails.
        """

    @abstractmethod
    def make_safe(self) -> None:
        """Switch the light off and read that back, even while `acquire` is blocked.

        Raises `InstrumentError` unless the probe is confirmed dark.
        """

    @abstractmethod
    def close(self) -> None:
        """Make safe as far as possible and release the links. May be called twice."""


@cache
def rig_type(name: str) -> type[Spectrometer[Any, Any]]:
    """The installed rig of that name, ours or another package's."""
    rigs = entry_points(group="margent.rigs")
    if name not in rigs.names:
        raise InputError(
            f"No rig type {name!r} is installed. Use one of: {', '.join(sorted(rigs.names))}."
        )
    return rigs[name].load()
