"""The simulated QCL rig."""

from threading import Event

from ...drivers import Clock
from ...drivers.devices.lasertune import LaserTuneSettings
from ...drivers.devices.sc10 import Sc10Settings
from ...drivers.devices.sr830 import Sr830Settings
from ...drivers.rigs.qcl import FlaggedReading, QclRig, QclRigSettings
from ...drivers.roles.detectors import Flags, PointReading
from ...drivers.roles.light import Pulses
from ...protocol import Frames, QclExposure
from ..bench import Emission, Fault
from ..emulators.lasertune import OUTPUT_MW, LaserTuneEmulator
from ..emulators.sc10 import Sc10Emulator
from ..emulators.sr830 import PICKUP_V, SIGNAL_PHASE, Sr830Emulator
from ..infrared_scene import QclScene, TunedLight
from ..physics.infrared_optics import TUNERS_CM1
from ..samples import Sample
from .emulated import InProcessRig, LaserBench

TIP_POWER_MW = 1.0
"""Assumed. The emission log gives this, the most that any wavenumber has."""
_NO_FLAGS = Flags(0)


class QclBench(LaserBench):
    """`laser`, `shutter` and `lock_in` are the emulators; `scene` is as on the FTIR bench."""

    tip_transmission = TIP_POWER_MW / OUTPUT_MW
    unreported = (("laser", Fault.DRIFT), ("lock-in", Fault.WARM_DETECTOR))

    def __init__(self, *, seed: int = 0, clock: Clock | None = None, timeout_s: float = 1) -> None:
        """`timeout_s` is how long, in real time, the drivers wait for a mute device."""
        super().__init__(seed=seed, clock=clock)
        self.scene = QclScene(seed, self.clock)
        self.laser = LaserTuneEmulator(self.clock, self.scene, f"LT{seed + 1:04d}")
        self.laser.power_state.set(self.clock.now_s(), "ReadyToFire")
        self.source_mw = self.laser.output_mw
        self.shutter = Sc10Emulator(self.clock)
        self.shutter.timer_in_real_time = True
        self.lock_in = Sr830Emulator(
            self.clock, self.scene, self.laser, self.shutter.is_open, str(40001 + seed)
        )
        self.devices = {"laser": self.laser, "shutter": self.shutter, "lock-in": self.lock_in}
        self._timeout_s = timeout_s

    @property
    def settings(self) -> QclRigSettings:
        timeout_s = self._timeout_s
        resource = f"TCPIP::127.0.0.1::{self.lock_in.port}::SOCKET"
        return QclRigSettings(
            probe_id="simulated-probe",
            simulated=True,
            laser=LaserTuneSettings(host="127.0.0.1", port=self.laser.port, timeout_s=timeout_s),
            shutter=Sc10Settings(port=self.shutter.url, timeout_s=timeout_s),
            detector=Sr830Settings(resource=resource, timeout_s=timeout_s),
            tip_power_mw=TIP_POWER_MW,
            spot_diameter_mm=2,
        )

    def in_process(self) -> QclRig:
        return _InProcessQcl(self)

    def place(self, sample: Sample, *, after_s: float = 0) -> None:
        """With `after_s`, the probe moves onto the sample that much instrument time from now."""
        self.scene.place(sample, after_s)

    def power_up(self) -> None:
        self.laser.power_state.set(self.clock.now_s(), "ReadyToAcceptCommands")


class _InProcessQcl(InProcessRig, QclRig):
    def __init__(self, bench: QclBench) -> None:
        lock_in = {"lock-in": bench.lock_in.serial_number}
        super().__init__(bench, laser=bench.laser.serial_number, **lock_in)
        self._laser.ranges_cm1, self._laser.pulses = TUNERS_CM1, Pulses(2e-7, 1e-5)
        self.connect()

    def acquire(self, exposure: QclExposure, stop: Event) -> Frames:
        estimate = self.estimate(exposure)
        self._begin(stop)
        steps, now_s = exposure.wavenumbers_cm1 * exposure.frames, self.clock.now_s()
        step_s = estimate.duration_s / len(steps)
        readings = [
            self._reading(self._bench.scene.tune(step), now_s + index * step_s)
            for index, step in enumerate(steps)
        ]
        lit_s = min(estimate.duration_s, estimate.light_s)
        self._bench.in_process_log.append(Emission(now_s, now_s + lit_s, TIP_POWER_MW))
        return self.to_frames(exposure, readings, [self._reading(None, now_s).reading])

    def _reading(self, light: TunedLight | None, time_s: float) -> FlaggedReading:
        scene, lock_in = self._bench.scene, self.settings.detector
        volts = scene.signal_v(light, time_s) if light else 0.0
        flags = Flags.INPUT_OVERLOAD if scene.overloads_input(time_s) else _NO_FLAGS
        if volts > lock_in.sensitivity_v:
            flags |= Flags.OUTPUT_OVERLOAD
        noise_v = scene.noise_v(time_s, lock_in.time_constant_s)
        signal_v = volts * SIGNAL_PHASE + PICKUP_V + noise_v
        return FlaggedReading(PointReading(signal_v, scene.reference_v(light)), flags)
