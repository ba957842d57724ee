"""What benches made of wire emulators share."""

from collections import deque
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from threading import Event
from typing import Any

from ...drivers import Clock, InstrumentError
from ...drivers.background import Halt
from ...drivers.rigs.device_rig import DeviceRig
from ...drivers.roles.device import Identity
from ...protocol import Check, Health, Interlock, Reason
from ...spectra import InputError
from ..bench import Bench, Emission, Fault
from ..emulators.server import EmulatedDevice
from ..timeline import Timeline, emissions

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
    devices: Mapping[str, EmulatedDevice]
    scene: Any
    has_interlock = True
    unreported: Collection[tuple[str, Fault]] = ()
    """Each device and fault that no driver can see, and that shows only in the frames."""

    def reseed_noise(self, stream: int) -> None:
        self.scene.reseed_noise(self.seed, stream)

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
        closed = Interlock.CLOSED if self.has_interlock else Interlock.UNKNOWN
        return Health(interlock=Interlock.OPEN if is_open else closed, checks=checks)

    def _check(self, role: str) -> Check:
        for fault, reason in _REASONS.items():
            if self.devices[role].has(fault) and (role, fault) not in self.unreported:
                detail = f"The simulated {role} shows the fault {fault}. Clear it."
                return Check(name=role, ok=False, detail=detail, reason=reason)
        return Check(name=role, ok=True)


class LaserBench(EmulatedBench):
    """Its subclass sets `source_mw`, the laser's own log, and `shutter` if it has one."""

    source_mw: Timeline[float]
    shutter: Any = None
    tip_transmission: float

    def __init__(self, *, seed: int, clock: Clock | None) -> None:
        super().__init__(seed=seed, clock=clock)
        self.in_process_log: deque[Emission] = deque(maxlen=5000)

    def emissions(self) -> Sequence[Emission]:
        shutter_open = self.shutter.is_open if self.shutter else None
        at_head = emissions(self.source_mw, self.clock.now_s(), shutter_open)
        at_tip = [replace(lit, power_mw=lit.power_mw * self.tip_transmission) for lit in at_head]
        return sorted([*self.in_process_log, *at_tip], key=lambda lit: lit.start_s)

    @property
    def source_on(self) -> bool:
        return self.source_mw.at(self.clock.now_s()) > 0

    @property
    def is_emitting(self) -> bool:
        return self.source_on and (not self.shutter or self.shutter.is_open.at(self.clock.now_s()))


class InProcessRig(DeviceRig[Any, Any]):
    """Mixed into a rig, it keeps the limits, estimates and corrections, and drops the wire."""

    def __init__(self, bench: EmulatedBench, **serial_numbers: str) -> None:
        super().__init__(bench.settings, bench.clock)
        self._bench: Any = bench
        self._serial_numbers = serial_numbers
        # With no wire, no exposure leaves a device in another state than it found.
        self.estimate = lru_cache(maxsize=4096)(self.estimate)

    def connect(self) -> None:
        known = self._serial_numbers
        self._adopt(
            [Identity(known.get(name, ""), "in-process simulation") for name in self.devices]
        )

    def check(self) -> Health:
        return self._bench.health()

    def stand_by(self, exposure: Any, is_armed: Any) -> None:
        """There is nothing to get ready."""

    def _darken(self, *, spare_warm_up: bool) -> None:
        """No light outlasts `acquire`."""

    def _begin(self, stop: Event) -> Halt:
        (halt := Halt(stop)).raise_if_set()
        for check in self.check().checks:
            if check.reason:
                raise InstrumentError(check.reason, check.detail)
        return halt
