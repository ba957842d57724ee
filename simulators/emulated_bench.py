"""What benches made of wire emulators share."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ..drivers import Clock, InstrumentError
from ..protocol import Check, Health, Interlock, Reason
from ..spectra import InputError
from .bench import Bench, Emission, Fault
from .emulators.sc10 import Sc10Emulator
from .emulators.server import Emulator
from .timeline import Timeline, emissions

_REASONS = {
    Fault.MUTE: Reason.DEVICE_TIMEOUT,
    Fault.LATE_REPLY: Reason.DEVICE_TIMEOUT,
    Fault.GARBAGE: Reason.DEVICE_GARBLED,
    Fault.SHORT_FRAME: Reason.SHORT_FRAME,
    Fault.REPEATED_FRAME: Reason.REPEATED_FRAME,
    Fault.UNPLUG: Reason.DEVICE_UNREACHABLE,
    Fault.INTERLOCK_OPEN: Reason.INTERLOCK_OPEN,
    Fault.OFF_IGNORED: Reason.LIGHT_NOT_OFF,
    Fault.DRIFT: Reason.SOURCE_POWER,
    Fault.WARM_DETECTOR: Reason.DETECTOR_WARM,
    Fault.REFERENCE_LOST: Reason.REFERENCE_UNLOCKED,
}


class EmulatedBench(Bench):
    devices: Mapping[str, Emulator]
    unreported: Collection[tuple[str, Fault]] = ()
    """Each device and fault that no driver can see, and that shows only in the frames."""

    @property
    def faults(self) -> Mapping[str, Sequence[Fault]]:
        return {name: device.FAULTS for name, device in self.devices.items()}

    def inject(self, device: str, fault: Fault) -> None:
        if device not in self.devices:
            raise InputError(f"There is no device {device!r}. Use: {', '.join(self.devices)}.")
        self.devices[device].inject(fault)

    def clear_faults(self) -> None:
        for device in self.devices.values():
            device.clear_faults()

    def close(self) -> None:
        for device in self.devices.values():
            device.close()

    def health(self) -> Health:
        """What the drivers would find, for an in-process rig, which has no wire to find it on."""
        checks = tuple(self._check(role) for role in self.devices)
        is_open = any(check.reason is Reason.INTERLOCK_OPEN for check in checks)
        return Health(interlock=Interlock.OPEN if is_open else Interlock.CLOSED, checks=checks)

    def require_health(self) -> None:
        for check in self.health().checks:
            if check.reason:
                raise InstrumentError(check.reason, check.detail)

    def _check(self, role: str) -> Check:
        for fault, reason in _REASONS.items():
            if self.devices[role].has(fault) and (role, fault) not in self.unreported:
                detail = f"The simulated {role} shows the fault {fault}. Clear it."
                return Check(name=role, ok=False, detail=detail, reason=reason)
        return Check(name=role, ok=True)


class ShutteredBench(EmulatedBench):
    """A laser behind an SC10. Its subclass sets `source_mw`, the laser's own log."""

    source_mw: Timeline[float]
    tip_transmission: float

    def __init__(self, *, seed: int, clock: Clock | None) -> None:
        super().__init__(seed=seed, clock=clock)
        self.shutter = Sc10Emulator(self.clock)
        self.in_process_log: deque[Emission] = deque(maxlen=5000)

    def emissions(self) -> Sequence[Emission]:
        at_head = emissions(self.source_mw, self.clock.now_s(), self.shutter.is_open)
        at_tip = [replace(lit, power_mw=lit.power_mw * self.tip_transmission) for lit in at_head]
        return sorted([*self.in_process_log, *at_tip], key=lambda lit: lit.start_s)

    @property
    def is_emitting(self) -> bool:
        return self.source_on and self.shutter.is_open.at(self.clock.now_s())
