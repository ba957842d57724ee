"""What the rigs made of devices share: connecting, checking, and one exposure at a time."""

from abc import abstractmethod
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any, Self, TypeVar

from pydantic import SerializeAsAny, model_validator

from ...protocol import Check, Health, Instrument, Interlock, Modality, NoResultError, Reason
from ..background import Halt, together
from ..clock import Clock
from ..roles.device import OTHER_TABLE_NAMES, Device, DeviceSettings, Identity, device_type
from ..roles.light import LightDevice
from ..spectrometer import ExposureT, InstrumentError, RigSettings, Spectrometer
from .light import Light

Table = SerializeAsAny[DeviceSettings]


class DeviceRigSettings(RigSettings):
    def addresses(self) -> tuple[str, ...]:
        tables = (table for _, table in self if isinstance(table, DeviceSettings))
        return tuple(table.address for table in tables if table.address)

    @model_validator(mode="before")
    @classmethod
    def _by_role(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        roles = {name: role for name, role in OTHER_TABLE_NAMES.items() if role not in table}
        return {roles.get(name, name): value for name, value in table.items()}

    @model_validator(mode="after")
    def _each_has_its_port(self) -> Self:
        if len({address.casefold() for address in self.addresses()}) < len(self.addresses()):
            raise ValueError("the devices each need their own port")
        return self


SettingsT = TypeVar("SettingsT", bound=DeviceRigSettings)


class DeviceRig(Spectrometer[SettingsT, ExposureT]):
    _light: Light[Any] | None = None

    def __init__(self, settings: SettingsT, clock: Clock | None = None) -> None:
        super().__init__(settings, clock)
        self.devices: dict[str, Device[Any]] = {}
        """By name. One that fills two roles is here once."""
        self._identities: dict[str, Identity] = {}
        self._instrument: Instrument | None = None
        self._connected = self._exposure_waits = False
        self._halt = Halt()

    def connect(self) -> None:
        self._connected = False
        answered: set[str] = set()

        def connect(device: Device[Any]) -> Identity:
            identity = device.connect()
            answered.add(device.name)
            return identity

        try:
            # Each gets its chance to go dark before any failure is raised.
            identities = together(*(partial(connect, each) for each in self.devices.values()))
        finally:
            self._end_unshielded_warm_up(answered)
        if self._light:
            self._light.note_connected()
        self._adopt(identities)

    def describe(self) -> Instrument:
        if self._instrument is None:
            raise _not_connected()
        return self._instrument

    def check(self) -> Health:
        self._exposure_waits = False
        heard: dict[str, bool | None] = {}
        checks = together(*(partial(self._try, each, heard) for each in self.devices.values()))
        sound = (each for each in checks if each.ok or each.reason is Reason.INTERLOCK_OPEN)
        self._end_unshielded_warm_up({each.name for each in sound})
        interlock = Interlock.UNKNOWN
        if any(heard.values()):
            interlock = Interlock.OPEN
        elif False in heard.values() and len(heard) == len(self._light_devices):
            interlock = Interlock.CLOSED
        return Health(interlock=interlock, checks=tuple(checks))

    @property
    def may_be_lit(self) -> bool:
        return bool(self._light and self._light.may_be_lit)

    @property
    def is_warming_up(self) -> bool:
        return bool(self._light and self._light.source.is_warming_up)

    def give_way(self) -> None:
        self._exposure_waits = True

    def make_safe(self) -> None:
        self._darken(spare_warm_up=False)

    def go_dark(self) -> None:
        try:
            if self._light_devices:
                with suppress(InstrumentError):  # one that answers may be enough
                    together(*(device.connect for device in self._light_devices))
                self.make_safe()
        finally:
            self._release()

    def close(self) -> None:
        with suppress(InstrumentError):
            self._darken(spare_warm_up=True)
        self._release()

    @abstractmethod
    def _describe(self) -> Instrument:
        """Raises `InstrumentError` if the connected devices cannot work together."""

    def _add(self, table: DeviceSettings) -> Any:
        device = device_type(table.type)(table, self.clock)
        self.devices[device.name] = device
        return device

    def _adopt(self, identities: list[Identity]) -> None:
        self._identities = dict(zip(self.devices, identities, strict=True))
        for name, identity in self._identities.items():
            if identity.simulated and not self.settings.simulated:
                raise self.devices[name].error(
                    Reason.DEVICE_FAULT,
                    "is a demo device or an emulator, whose spectra are made up. Name the real one "
                    "in the settings file, or set `simulated = true` under [rig] for a trial",
                )
        self._instrument = self._describe()
        self._connected = True

    def _instrument_of(
        self, modality: Modality, *shaping: Device[Any], prefix: str = "", **details: Any
    ) -> Instrument:
        """`shaping` are the devices that a calibration belongs to."""
        serial_numbers = (self._identities[each.name].serial_number for each in shaping)
        return Instrument(
            id=prefix + "-".join(serial_numbers),
            probe_id=self.settings.probe_id,
            modality=modality,
            simulated=self.settings.simulated,
            devices={name: each.description for name, each in self._identities.items()},
            **details,
        )

    def _begin(self, stop: Event) -> Halt:
        """The flag that ends this exposure, through `stop` or `make_safe`."""
        self._halt = halt = Halt(stop)
        self._exposure_waits = False
        halt.raise_if_set()
        if not self._connected:
            raise _not_connected()
        return halt

    @property
    def _light_devices(self) -> list[LightDevice[Any]]:
        return [each for each in self.devices.values() if isinstance(each, LightDevice)]

    def _darken(self, *, spare_warm_up: bool) -> None:
        self._halt.set()
        try:
            if self._light:
                self._light.darken(spare_warm_up=spare_warm_up)
        finally:
            self._halt.set()  # an exposure begun meanwhile may have lost some of its light

    def _end_unshielded_warm_up(self, sound: set[str]) -> None:
        """`sound` names the devices that answered as they should, which a shutter does closed."""
        if (light := self._light) is None:
            return
        if light.shutter.name not in sound if light.shutter else self.is_warming_up:
            with suppress(InstrumentError):  # the caller reports the shutter's failure
                light.end_warm_up()

    def _release(self) -> None:
        self._connected = False
        for device in self.devices.values():
            device.close()

    def _try(self, device: Device[Any], interlocks_open: dict[str, bool | None]) -> Check:
        try:
            self._reopen(device)
            if self._light and isinstance(device, LightDevice):
                interlocks_open[device.name] = is_open = device.interlock_open()
                if device is self._light.source:
                    if self._exposure_waits and self._light.keeps_running and not is_open:
                        return Check(name=device.name, ok=True)  # the exposure reads its power
                    self._light.rest()
                # The wire is slow, and a lit exposure starts by reading the shutter back.
                elif self._light.shutter and (is_open or not self._exposure_waits):
                    self._light.shutter.shut()
                if is_open:
                    raise device.interlock_error()
            device.check()
        except NoResultError as error:
            return Check(name=device.name, ok=False, detail=error.detail, reason=error.reason)
        address = device.settings.address
        return Check(name=device.name, ok=True, detail=f"Answers{address and ' on '}{address}.")

    def _reopen(self, device: Device[Any]) -> None:
        """The rig stays connected only if the same unit answers."""
        if device.is_open:
            return
        was_connected, self._connected = self._connected, False
        if device.connect() != self._identities.get(device.name) and was_connected:
            raise InstrumentError(
                Reason.DEVICE_FAULT, f"Another {device.name} answers. Arm again to reconnect."
            )
        self._connected = was_connected


def _not_connected() -> InstrumentError:
    return InstrumentError(
        Reason.DEVICE_UNREACHABLE, "The rig is not connected. Check its cables, and reconnect."
    )
