"""The devices that make light or block it. Any thread may darken one, at any time."""

from abc import abstractmethod
from typing import NamedTuple

from ...protocol import Reason
from ..background import Halt
from ..spectrometer import InstrumentError
from .device import Device, SettingsT


class LightDevice(Device[SettingsT]):
    def interlock_open(self) -> bool | None:
        """None for a device that cannot tell."""
        return None

    def require_interlock(self) -> None:
        if self.interlock_open():
            raise self.interlock_error()

    def interlock_error(self) -> InstrumentError:
        return self.error(Reason.INTERLOCK_OPEN, "has its interlock open. Close it")


class LightSource(LightDevice[SettingsT]):
    name = "laser"
    is_warming_up: bool = False
    """True from a `rest` that let a warm-up go on, until the source is confirmed dark."""

    @abstractmethod
    def switch_off(self) -> None:
        """Raises `InstrumentError` unless darkness is read back."""

    def rest(self) -> None:
        """Switch off behind a closed shutter. A warm-up that this would undo may go on."""
        self.switch_off()

    def verified_power_mw(self) -> float | None:
        """The measured power, or None with no meter. Raises unless it is the power that was set."""
        return None


class Laser(LightSource[SettingsT]):
    """Powers are at its head, before the fibre. A driver that sets a current converts."""

    min_power_mw: float = 0.0
    set_s: float = 0.1
    """The longest that `check`, `set_power` and a lit laser's settling take together."""
    start_s: float = 0.1
    """The longest from `switch_on` to steady light."""
    stop_s: float = 0.1
    """The longest that `verified_power_mw` and `switch_off` take together."""
    runs_while_armed: bool = False
    """True if it should not be switched for each exposure where a shutter can gate it."""
    starts_by_itself: bool = False
    """True if it lights as soon as it has power, so that only a shutter keeps the probe dark."""

    def timer_s(self, lit_s: float) -> float | None:
        """How long its own timer would let it shine if asked for `lit_s`; None with no timer."""
        return None

    @abstractmethod
    def set_power(self, power_mw: float) -> None:
        """Set and read back, never above `power_mw`. A dark laser stays dark."""

    @abstractmethod
    def switch_on(self, timer_s: float | None) -> None:
        """Start its timer, if given a time, then the light. Returns without waiting for that."""

    def await_power(self, halt: Halt, *, from_dark: bool) -> None:
        """Return once the light is steady at the power set, or `halt` is set."""
        if not self.clock.wait(self.start_s if from_dark else self.set_s, halt):
            self.verified_power_mw()


class Pulses(NamedTuple):
    duration_s: float
    period_s: float


class TunableLaser(LightSource[SettingsT]):
    """`connect` sets `ranges_cm1` and `pulses`, and `check` raises if the pulses have changed."""

    ranges_cm1: tuple[tuple[float, float], ...] = ()
    pulses: Pulses | None = None
    """None for a continuous beam."""
    tuning_s: float = 0.0

    @abstractmethod
    def tune(self, wavenumber_cm1: float, halt: Halt) -> float:
        """Go to a wavenumber and stay lit, and return the clock time by which it was there.

        Whoever sets `halt` and then calls `switch_off` must win over a step that is on its way.
        """


class Shutter(LightDevice[SettingsT]):
    """One exposure is `prepare`, `open`, then `shut`. Its own timer closes it in any case."""

    name = "shutter"
    prepare_s: float = 0.1
    open_s: float = 0.02
    shut_s: float = 0.05
    query_s: float = 0.02
    """The longest that `prepare`, `open`, `shut` and each question take."""

    def timer_s(self, open_s: float) -> float:
        """How long it really opens when asked for `open_s`. Raises `InputError` past its limit."""
        return open_s

    @abstractmethod
    def prepare(self, timer_s: float) -> None:
        """Set the timer of a closed shutter, and read it back."""

    def is_prepared(self, timer_s: float) -> bool:
        """A quicker reading back of an earlier `prepare`, if it has one."""
        return False

    @abstractmethod
    def open(self, halt: Halt) -> float:
        """Return, once the beam is clear, the clock time by which the timer will have closed it.

        Whoever sets `halt` and then calls `shut` must win.
        """

    @abstractmethod
    def is_closed(self) -> bool: ...

    @abstractmethod
    def shut(self) -> None:
        """Close now. Raises `InstrumentError` unless that is read back."""
