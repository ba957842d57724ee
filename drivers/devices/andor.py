"""Andor iDus and Newton cameras, through the maker's SDK2 library."""

import ctypes
import math
import sys
import time
from collections.abc import Callable, Collection
from ctypes import c_char, c_float, c_int32
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ...protocol import Reason
from ..background import Halt
from ..clock import Clock
from ..links.emulated import EmulatorCalls, LibrarySettings
from ..roles.detectors import Array, DetectorLimits, FrameDetector
from ..roles.device import Identity
from ..spectrometer import InstrumentError

_SUCCESS, _NO_ANSWER, _NO_NEW_DATA, _IDLE = 20002, 20013, 20024, 20073
_UNREACHABLE = (_NO_ANSWER, 20075, 20089, 20990)
"""The others are: not initialised, USB error, no camera."""
_UNSUPPORTED = (20991, 20992)
_COOLER_OFF, _COOLER_STATES = 20034, (20034, 20035, 20036, 20037, 20040)
"""The temperature call gives one of these in place of success."""
_ALL_ROWS, _ONE_TRACK, _SINGLE_SCAN, _INTERNAL_TRIGGER, _ALWAYS_OPEN = 0, 3, 1, 0, 1
_ON_WINDOWS = sys.platform == "win32"


class AndorSettings(LibrarySettings):
    type: str = "andor"
    library: str = "atmcd64d.dll" if _ON_WINDOWS else "libandor.so"
    """The file of Andor's SDK2, with its folder unless the system finds it."""
    ini_folder: str = "" if _ON_WINDOWS else "/usr/local/etc/andor"
    """Where the SDK keeps its own files."""
    camera: int = Field(default=0, ge=0)
    """Which camera, counted from 0, if there are several."""
    cooler_c: int = Field(default=-60, le=25)
    """The cooler's set-point."""
    cooler_tolerance_c: float = Field(default=2, gt=0)
    """Frames are accepted this near to `cooler_c`."""
    track: tuple[int, int] | None = None
    """The centre and the height of the rows that the fibre lights. Left out, all are summed."""
    speed_index: int = Field(default=0, ge=0)
    """The readout rate, as its place in the camera's list. 0 is the fastest."""
    gain_index: int = Field(default=0, ge=0)
    """The pre-amplifier's gain, as its place in the camera's list."""
    reverse_pixels: bool = False
    """True if wavelength falls from the first pixel to the last."""
    frame_start_s: float = Field(default=0.04, ge=0, le=2)
    """The longest from asking for a frame until its exposure starts."""

    @property
    def address(self) -> str:
        return self.emulator or f"Andor camera {self.camera}"


class EmulatedLibrary:
    """Stands in for the library: numbers go to the emulator, and arrays are filled from it."""

    def __init__(self, url: str) -> None:
        self.calls = EmulatorCalls(url)

    def __getattr__(self, name: str) -> Callable[..., int]:
        def function(*arguments: Any) -> int:
            given = [each.value for each in arguments if isinstance(each, c_int32 | c_float)]
            try:
                status, *results = self.calls.call(name, *given)
            except OSError:
                return _NO_ANSWER
            outputs = [each for each in arguments if isinstance(each, ctypes.Array)]
            for output, result in zip(outputs, results, strict=False):
                values = result.encode() if isinstance(result, str) else np.ravel(result).tolist()
                output[: len(values)] = values
            return status

        return function


class Andor(FrameDetector[AndorSettings]):
    Settings = AndorSettings
    prepare_s = 0.01

    def __init__(self, settings: AndorSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._library: Any = None
        self._pixels = 0

    def connect(self) -> Identity:
        """Also starts the cooler. A camera that still answers is not restarted, and stays cold."""
        try:
            self._abort()
        except InstrumentError:
            self.close()
            self._open()
        self._pixels, _ = self._get("GetDetector", c_int32, c_int32)
        self._cool()
        self._set_up_readout()
        (bits,) = self._get("GetBitDepth", c_int32, given=[0])
        (readout_s,) = self._get("GetReadOutTime", c_float)
        self.adopt_camera_data(bits, self._set_exposure(0.0), readout_s)
        (serial_number,) = self._get("GetCameraSerialNumber", c_int32)
        self._call("GetHeadModel", model := (c_char * 260)())
        described = f"Andor {model.value.decode('ascii', 'replace')} {serial_number}"
        return Identity(str(serial_number), described, bool(self.settings.emulator))

    def adopt_camera_data(self, bits: int, shortest_s: float, readout_s: float) -> None:
        shortest_s = max(math.ceil(round(shortest_s * 1000, 3)) / 1000, 0.01)
        self.limits = DetectorLimits(2**bits - 1, shortest_s, 1000)
        self.readout_s = self.settings.frame_start_s + readout_s

    @property
    def is_open(self) -> bool:
        return self._library is not None

    def close(self) -> None:
        library, self._library = self._library, None
        if library is not None:
            library.AbortAcquisition()
            library.ShutDown()
        if isinstance(library, EmulatedLibrary):
            library.calls.close()

    def check(self) -> None:
        settings, found_c = self.settings, (c_float * 1)()
        if self._call("GetTemperatureF", found_c, also=_COOLER_STATES) == _COOLER_OFF:
            raise self.error(Reason.DETECTOR_WARM, "will be warm: its cooler is off. Restart it")
        self.require_cooled(found_c[0], settings.cooler_c, settings.cooler_tolerance_c)

    def prepare(self, integration_s: float) -> None:
        self._abort()
        self.check()
        if abs((found_s := self._set_exposure(integration_s)) / integration_s - 1) > 0.02:
            what = f"would expose for {found_s:g} s when set to {integration_s:g} s. Restart it"
            raise self.error(Reason.DEVICE_FAULT, what)

    def read_frame(self, integration_s: float, halt: Halt) -> ArrayLike:
        self._call("StartAcquisition")
        due_s = (integration_s + self.readout_s) / self.clock.speed
        give_up = time.monotonic() + due_s + self.settings.timeout_s
        while True:
            overdue = time.monotonic() > give_up
            self._call("WaitForAcquisitionTimeOut", 20, also=[_NO_NEW_DATA])
            if self._get("GetStatus", c_int32) == [_IDLE]:
                break
            if overdue or halt.is_set():
                self._abort()  # it cannot tell its temperature while it acquires
                halt.raise_if_set()
                what = "did not send a frame in time. Check its cable and power"
                raise self.error(Reason.DEVICE_TIMEOUT, what)
        self._call("GetAcquiredData", counts := (c_int32 * self._pixels)(), self._pixels)
        return np.array(counts)

    def linearise(self, raw: Array) -> tuple[Array, NDArray[np.bool_]]:
        return super().linearise(raw[:, ::-1] if self.settings.reverse_pixels else raw)

    def _open(self) -> None:
        settings = self.settings
        try:
            self._library = (
                EmulatedLibrary(settings.emulator)
                if settings.emulator
                else ctypes.CDLL(settings.library, winmode=0)  # 0 searches PATH, as Andor expects
            )
        except OSError as error:
            raise self.error(
                Reason.DEVICE_UNREACHABLE,
                f"needs Andor's SDK2, which cannot be loaded ({error}). Install it, or give its "
                "file as `library` in the settings file",
            ) from error
        try:
            (handle,) = self._get("GetCameraHandle", c_int32, given=[settings.camera])
            self._call("SetCurrentCamera", handle)
            self._call("Initialize", settings.ini_folder.encode())
        except InstrumentError as error:
            self.close()
            raise self.error(
                Reason.DEVICE_UNREACHABLE,
                "is unplugged, switched off or in use. Check its cable and power, close Solis, or "
                "correct `camera` and `ini_folder` in the settings file",
            ) from error

    def _cool(self) -> None:
        coldest_c, warmest_c = self._get("GetTemperatureRange", c_int32, c_int32)
        if not coldest_c <= self.settings.cooler_c <= warmest_c:
            what = f"needs `cooler_c` from {coldest_c} to {warmest_c}. Correct the settings file"
            raise self.error(Reason.DEVICE_FAULT, what)
        self._call("SetFanMode", 0, also=_UNSUPPORTED)  # full speed; other programs leave it off
        self._call("SetCoolerMode", 1, also=_UNSUPPORTED)  # stay cold when this program ends
        self._call("SetTemperature", self.settings.cooler_c)
        self._call("CoolerON")

    def _set_up_readout(self) -> None:
        settings = self.settings
        self._call("SetAcquisitionMode", _SINGLE_SCAN)
        self._call("SetTriggerMode", _INTERNAL_TRIGGER)
        self._call("SetShutter", 1, _ALWAYS_OPEN, 0, 0, also=_UNSUPPORTED)
        self._call("SetReadMode", _ONE_TRACK if settings.track else _ALL_ROWS)
        if settings.track:
            self._call("SetSingleTrack", *settings.track)
        index, _ = self._get("GetFastestRecommendedVSSpeed", c_int32, c_float)
        self._call("SetVSSpeed", index)
        self._call("SetHSSpeed", 0, settings.speed_index)
        self._call("SetPreAmpGain", settings.gain_index)

    def _set_exposure(self, seconds: float) -> float:
        """Returns the nearest that it can do."""
        self._call("SetExposureTime", float(seconds))
        return self._get("GetAcquisitionTimings", c_float, c_float, c_float)[0]

    def _abort(self) -> None:
        self._call("AbortAcquisition", also=[_IDLE])

    def _get(self, name: str, *kinds: Any, given: Collection[int] = ()) -> list[Any]:
        outputs = [(kind * 1)() for kind in kinds]
        self._call(name, *given, *outputs)
        return [output[0] for output in outputs]

    def _call(self, name: str, *arguments: Any, also: Collection[int] = ()) -> int:
        """Returns its status, which is success or one of `also`."""
        kinds: dict[type, Any] = {int: c_int32, float: c_float}
        passed = [kinds[type(each)](each) if type(each) in kinds else each for each in arguments]
        status = getattr(self._library, name)(*passed) if self.is_open else _NO_ANSWER
        if status == _SUCCESS or status in also:
            return status
        if status in _UNREACHABLE:
            what = f"is unplugged or switched off ({name} gave {status}). Check its cable and power"
            raise self.error(Reason.DEVICE_UNREACHABLE, what)
        what = f"refused {name} (status {status}). Check its table in the settings file"
        raise self.error(Reason.DEVICE_FAULT, what)
