"""Finding and opening a USB device, without a word to any other."""

import errno
import math
from collections.abc import Collection
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import libusb_package
import usb.backend.libusb0
import usb.core
import usb.util

from ...protocol import Reason
from ..spectrometer import InstrumentError
from .emulated import LibrarySettings
from .emulated_usb import EmulatedBackend

UsbIds = Collection[tuple[int, int]]
"""Vendor and product numbers."""


class UsbSettings(LibrarySettings):
    USB_IDS: ClassVar[UsbIds] = ()
    usb_port: str = ""
    """Which socket it is plugged into, such as "1-2.3". Needed only if there are several."""

    @property
    def address(self) -> str:
        return self.emulator or f"USB {self.usb_port}".strip()


class Attached(NamedTuple):
    vendor: int
    product: int
    usb_port: str


def attached() -> list[Attached]:
    """Every USB device of this computer, from what the system already knows of it."""
    return [Attached(each.idVendor, each.idProduct, _port_of(each)) for each in _found(_backend())]


def open_usb(name: str, settings: UsbSettings) -> Any:
    """The one device that fits, as a configured pyusb `Device` that no other program holds."""
    backends = [EmulatedBackend(settings.emulator)] if settings.emulator else _backends()
    trouble = (
        "is unplugged or switched off: no such USB device is attached"
        f"{settings.usb_port and ' at '}{settings.usb_port}. Check its cable and power"
    )
    for backend in backends:
        fitting = [
            each
            for each in _found(backend)
            if (each.idVendor, each.idProduct) in settings.USB_IDS
            and settings.usb_port in ("", _port_of(each))
        ]
        if len(fitting) > 1:
            ports = " or ".join(f'"{_port_of(each)}"' for each in fitting)
            trouble = f"is one of several. Set `usb_port` in the settings file to {ports}"
            break
        for device in fitting:
            try:
                return _claimed(device)
            except (OSError, NotImplementedError) as error:  # the latter is Windows with no driver
                usb.util.dispose_resources(device)
                trouble = (
                    f"cannot be opened ({error}). Close any other program that uses it. On "
                    "Windows install its USB driver, and on Linux its udev rule"
                )
    raise InstrumentError(Reason.DEVICE_UNREACHABLE, f"The {name} {trouble}.")


def usb_trouble(error: OSError, timeout_s: float) -> tuple[Reason, str]:
    """What a failed transfer says of the device, with its remedy."""
    if isinstance(error, usb.core.USBTimeoutError):
        what = f"did not answer within {timeout_s:g} s. Check its cable and power"
        return Reason.DEVICE_TIMEOUT, what
    if error.errno == errno.EPIPE:
        return Reason.DEVICE_FAULT, "refused a request. Restart it"
    what = f"is unplugged or switched off ({error}). Check its cable and power"
    return Reason.DEVICE_UNREACHABLE, what


def milliseconds(seconds: float) -> int:
    """Never 0, which to libusb means for ever."""
    return max(math.ceil(seconds * 1000), 1)


def read_bulk(device: Any, endpoint: int, count: int, wait_s: float) -> bytes:
    """Up to `count` bytes; none if none came in time."""
    try:
        return device.read(endpoint, count, milliseconds(wait_s)).tobytes()
    except usb.core.USBTimeoutError:
        return b""


def close_usb(device: Any) -> None:
    with suppress(OSError):
        usb.util.dispose_resources(device)


class BulkPort:
    """A pair of bulk endpoints, as the stream of bytes that a `SerialLink` expects."""

    in_waiting = 0

    def __init__(self, device: Any, out: int, back: int, settings: UsbSettings) -> None:
        self._device, self._out, self._back, self._settings = device, out, back, settings
        interface = device.get_active_configuration()[(0, 0)]
        # A longer read would wait on after a reply that happens to fill its last packet.
        self._packet = next(e.wMaxPacketSize for e in interface if e.bEndpointAddress == back)

    def read(self, size: int) -> bytes:
        return read_bulk(self._device, self._back, self._packet, 0.02)

    def write(self, data: bytes) -> None:
        if data:
            with suppress(usb.core.USBTimeoutError):  # the missing reply reports it
                self._device.write(self._out, data, milliseconds(self._settings.timeout_s))

    def close(self) -> None:
        close_usb(self._device)


def _backends() -> list[Any]:
    """Wasatch's installer for Windows sets up a driver that needs the older libusb."""
    return [libusb_package.get_libusb1_backend(), usb.backend.libusb0.get_backend()]


def _backend() -> Any:
    return next(filter(None, _backends()), None)


def _found(backend: Any) -> list[Any]:
    return list(usb.core.find(find_all=True, backend=backend) or ()) if backend else []


def _port_of(device: Any) -> str:
    return f"{device.bus}-{'.'.join(map(str, device.port_numbers or [device.address]))}"


def _claimed(device: Any) -> Any:
    try:
        device.get_active_configuration()
    except usb.core.USBError:
        device.set_configuration()
    usb.util.claim_interface(device, 0)
    return device
