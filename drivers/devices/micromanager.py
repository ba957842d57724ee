"""Princeton Instruments and other cameras, through Micro-Manager's `pymmcore`."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ...protocol import RamanExposure, Reason
from ..background import Halt
from ..clock import Clock
from ..links.blocking import BlockingCalls
from ..links.emulated import EmulatorCalls, LibrarySettings
from ..roles.detectors import Array, DetectorLimits, FrameDetector, Illumination
from ..roles.device import Identity
from ..spectrometer import InstrumentError

_LABEL = "camera"
_TEMPERATURE, _SET_POINT = "CCDTemperature", "CCDTemperatureSetPoint"
_PRETENDS = re.compile(r"demo|fake|simulat|tester", re.IGNORECASE)
_MAKES_UP_CAMERAS = ("PICAM",)
"""These adapters offer a made-up camera when they find no real one."""
_LONGEST_FRAME_S = 10.0
"""A frame cannot be aborted, so the one after a stop may have to wait this long."""


class MicroManagerSettings(LibrarySettings):
    type: str = "micromanager"
    folder: str
    """Where Micro-Manager is installed."""
    adapter: str = Field(min_length=1)
    """Micro-Manager's name for the maker's adapter, such as "PICAM"."""
    device: str = Field(min_length=1)
    """The adapter's name for the camera, such as "Camera-1"."""
    serial_number: str = Field(min_length=1)
    """From the label on the camera."""
    properties: dict[str, str | int | float] = Field(default_factory=dict)
    """Micro-Manager properties, set in this order. Use them to bin the rows on the chip."""
    rows: tuple[int, int] | None = None
    """The first of the rows that the fibre lights, and how many. Left out, all are summed."""
    cooler_c: float | None = None
    """The cooler's set-point. Left out, it is the one that the camera has."""
    cooler_tolerance_c: float = Field(default=2, gt=0)
    """Frames are accepted this near to the set-point."""
    reverse_pixels: bool = False
    """True if wavelength falls from the first pixel to the last."""
    readout_s: float = Field(default=0.1, gt=0, le=5)
    """The longest that a frame takes beyond its exposure."""

    @property
    def address(self) -> str:
        return self.emulator or f"{self.adapter} {self.device}"


class _EmulatedCore:
    """Stands in for `pymmcore.CMMCore`, which reports every failure as a `RuntimeError`."""

    def __init__(self, url: str) -> None:
        self.calls = EmulatorCalls(url)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def method(*arguments: Any) -> Any:
            failure, result = self.calls.call(name, *arguments)
            if failure:
                raise RuntimeError(failure)
            return result

        return method


class MicroManager(FrameDetector[MicroManagerSettings]):
    Settings = MicroManagerSettings

    def __init__(self, settings: MicroManagerSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self.readout_s = settings.readout_s
        self._core: Any = None
        self._calls = BlockingCalls()
        self._cooler_c: float | None = None
        self._full = self._height = 0

    def connect(self) -> Identity:
        """A camera that still answers is not loaded anew, since that switches its cooler off."""
        try:
            with self._talking() as core:
                self._calls.finish()
                return self._set_up(core)
        except InstrumentError:
            self.close()
        self._core = self._new_core()
        try:
            with self._talking() as core:
                self._load(core)
                return self._set_up(core)
        except InstrumentError:
            self.close()
            raise

    def adopt_camera_data(self, bits: int, height: int) -> None:
        self._full, self._height = 2**bits - 1, height
        self.limits = DetectorLimits(self._full * height, 0.01, _LONGEST_FRAME_S)

    @property
    def is_open(self) -> bool:
        return self._core is not None

    def close(self) -> None:
        core, self._core = self._core, None
        if core is not None:
            with suppress(RuntimeError, OSError):
                self._calls.finish()
                core.unloadAllDevices()
        if isinstance(core, _EmulatedCore):
            core.calls.close()
        self._calls = BlockingCalls()

    def check(self) -> None:
        if self._calls.is_busy:
            return
        with self._talking() as core:
            if self._cooler_c is None:
                core.getExposure()
                return
            found_c = float(core.getProperty(_LABEL, _TEMPERATURE))
        self.require_cooled(found_c, self._cooler_c, self.settings.cooler_tolerance_c)

    def record(self, exposure: RamanExposure, light: Illumination, halt: Halt) -> ArrayLike:
        with self._talking():
            self._calls.finish(halt)
        return super().record(exposure, light, halt)

    def prepare(self, integration_s: float) -> None:
        self.check()
        with self._talking() as core:
            core.setExposure(integration_s * 1000)
            found_s = core.getExposure() / 1000
        if abs(found_s / integration_s - 1) > 0.02:
            what = f"would expose for {found_s:g} s when set to {integration_s:g} s. Restart it"
            raise self.error(Reason.DEVICE_FAULT, what)

    def read_frame(self, integration_s: float, halt: Halt) -> ArrayLike:
        """The sum of its rows. A column with one clipped pixel counts as full."""
        allowed_s = (integration_s + self.readout_s) / self.clock.speed + self.settings.timeout_s
        with self._talking() as core:
            self._calls.run(core.snapImage, allowed_s, halt)
            image = np.asarray(core.getImage(), dtype=float)
        if image.ndim != 2 or len(image) != self._height:
            what = f"sent a short frame, or one in colour, of shape {image.shape}. Restart it"
            raise self.error(Reason.SHORT_FRAME, what)
        is_clipped = (image >= self._full).any(axis=0)
        return np.where(is_clipped, self.limits.saturation_counts, image.sum(axis=0))

    def linearise(self, raw: Array) -> tuple[Array, NDArray[np.bool_]]:
        return super().linearise(raw[:, ::-1] if self.settings.reverse_pixels else raw)

    def _new_core(self) -> Any:
        if self.settings.emulator:
            return _EmulatedCore(self.settings.emulator)
        try:
            import pymmcore
        except ImportError as error:
            what = 'needs the pymmcore package. Install margent with `pip install ".[cameras]"`'
            raise self.error(Reason.DEVICE_UNREACHABLE, what) from error
        core = pymmcore.CMMCore()
        core.enableStderrLog(False)
        return core

    def _load(self, core: Any) -> None:
        """Only the camera is loaded: a whole configuration could switch on a lamp or a laser."""
        settings = self.settings
        try:
            core.setDeviceAdapterSearchPaths([settings.folder])
            core.loadDevice(_LABEL, settings.adapter, settings.device)
            self._set_properties(core, before_start=True)
            core.initializeDevice(_LABEL)
        except RuntimeError as error:
            raise self.error(
                Reason.DEVICE_UNREACHABLE,
                f"cannot be loaded ({_words(error)}). Check its cable, that `folder` holds a "
                "Micro-Manager of pymmcore's device interface, and `adapter` and `device`",
            ) from error

    def _set_properties(self, core: Any, *, before_start: bool) -> None:
        for name, value in self.settings.properties.items():
            is_early = core.hasProperty(_LABEL, name) and core.isPropertyPreInit(_LABEL, name)
            if is_early == before_start:
                core.setProperty(_LABEL, name, str(value))

    def _set_up(self, core: Any) -> Identity:
        settings = self.settings
        core.setCameraDevice(_LABEL)
        core.setAutoShutter(False)
        core.clearROI()
        self._set_properties(core, before_start=False)
        if settings.rows:
            core.setROI(0, settings.rows[0], core.getImageWidth(), settings.rows[1])
        if settings.cooler_c is not None:
            name = _SET_POINT if core.hasProperty(_LABEL, _SET_POINT) else _TEMPERATURE
            core.setProperty(_LABEL, name, f"{settings.cooler_c:g}")
        self.adopt_camera_data(core.getImageBitDepth(), core.getImageHeight())
        told = {key: core.getProperty(_LABEL, key) for key in core.getDevicePropertyNames(_LABEL)}
        self._cooler_c = settings.cooler_c
        if self._cooler_c is None and {_TEMPERATURE, _SET_POINT} <= told.keys():
            self._cooler_c = float(told[_SET_POINT])
        described = f"{settings.adapter} {settings.device} {settings.serial_number}"
        return Identity(settings.serial_number, described, not self._is_real(told))

    def _is_real(self, told: dict[str, str]) -> bool:
        """Raises if it is not the camera that the settings name."""
        settings = self.settings
        names = [text for key, text in told.items() if re.search("Name|Descr|Serial|ID$", key)]
        if _PRETENDS.search(" ".join([settings.adapter, *names])):
            return False
        serials = [text for key, text in told.items() if "serial" in key.casefold()]
        must_say = serials or settings.adapter in _MAKES_UP_CAMERAS
        wanted = rf"(?<![0-9]){re.escape(settings.serial_number)}(?![0-9])"
        if must_say and not re.search(wanted, " ".join([*serials, *names]), re.IGNORECASE):
            raise self.error(
                Reason.DEVICE_FAULT,
                f"is not number {settings.serial_number} ({', '.join(serials or names)}), and may "
                "be a demo camera. Check its cable and power, or correct `serial_number`",
            )
        return not settings.emulator

    @contextmanager
    def _talking(self) -> Iterator[Any]:
        try:
            if self._core is None:
                raise ConnectionError("not connected")
            yield self._core
        except TimeoutError as error:
            what = "did not send a frame in time. Check its cable and power"
            raise self.error(Reason.DEVICE_TIMEOUT, what) from error
        except OSError as error:
            what = f"is unplugged or switched off ({_words(error)}). Check its cable and power"
            raise self.error(Reason.DEVICE_UNREACHABLE, what) from error
        except (RuntimeError, ValueError) as error:
            what = f"failed ({_words(error)}). Check its cable, and its table in the settings file"
            raise self.error(Reason.DEVICE_FAULT, what) from error


def _words(error: Exception) -> str:
    return " ".join(str(error).split())
