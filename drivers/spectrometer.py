"""The one interface that every rig offers."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import closing, suppress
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
    """A name for the probe, such as its serial number. Calibrations belong to it."""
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

    def stand_by(self, exposure: ExposureT, is_armed: Callable[[], bool]) -> None:
        """The probe is armed, and the next site would start with this exposure.

        A laser may now run behind its closed shutter, until `make_safe`, or until a `check` or
        an exposure finds that `is_armed` no longer holds.
        """

    @property
    def may_be_lit(self) -> bool:
        """From lighting a laser until it is confirmed off, for a rig that keeps one running."""
        return False

    @property
    def is_warming_up(self) -> bool:
        """A laser may be lit behind its shutter, which `make_safe` ends and `close` does not."""
        return False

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

    def go_dark(self) -> None:
        """On a rig that is not connected, switch off a light that another process left on.

        Raises `InstrumentError` unless the probe is confirmed dark. Leaves the rig closed.
        """
        with closing(self):
            with suppress(NoResultError):  # the device that failed may not be the laser
                self.connect()
            self.make_safe()


@cache
def installed(kind: str, name: str) -> Any:
    """The class of that name in the `margent.rigs` or `margent.devices` entry-point group."""
    found = entry_points(group=f"margent.{kind}s")
    if name not in found.names:
        raise InputError(
            f"No {kind} type {name!r} is installed. Use one of: {', '.join(sorted(found.names))}."
        )
    try:
        driver = found[name].load()
    except (ImportError, AttributeError) as error:
        raise InputError(
            f"The {kind} type {name!r} cannot be loaded ({error}). Install what it needs."
        ) from error
    if inspect.isabstract(driver):
        lacking = ", ".join(f"`{each}`" for each in sorted(driver.__abstractmethods__))
        raise InputError(f"The {kind} type {name!r} lacks {lacking}. Add that to its driver.")
    return driver


def rig_type(name: str) -> type[Spectrometer[Any, Any]]:
    """The installed rig of that name, ours or another package's."""
    return installed("rig", name)
