"""Block Engineering LaserTune quantum cascade laser, over its SOAP interface."""

import http.client
import re
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TypeVar
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pydantic import Field

from ...protocol import Reason
from ..background import Halt
from ..clock import Clock
from ..roles.device import DeviceSettings, Identity
from ..roles.light import Pulses, TunableLaser
from ..spectrometer import InstrumentError

T = TypeVar("T")

# Newest first. Messages have other shapes before the last of these.
_SCHEMAS = ("2017-04", "2016-05", "2015-05")
_ENVELOPE = (
    '<e:Envelope xmlns:e="http://schemas.xmlsoap.org/soap/envelope/" '
    'xmlns:q="http://www.blockeng.com/Schemas/{schema}/BLKQCL/"><e:Body>'
    "<q:{operation}{attributes}>{content}</q:{operation}></e:Body></e:Envelope>"
)
_READY = "ReadyToFire"
_MAX_REPLY_BYTES = 4_000_000
_HOLD_S = 0.25
"""A stop has the laser refuse steps for this long, or one already sent would relight it."""
_TUNING_TOLERANCE_CM1 = 0.5


class LaserTuneSettings(DeviceSettings):
    type: str = "lasertune"
    host: str = Field(pattern=r"^[\w.:-]+$")
    port: int = Field(default=8080, gt=0, lt=65536)
    tuning_s: float = Field(default=0.03, ge=0)
    """The least wait after asking for a wavenumber, even if the reply comes sooner."""
    timeout_s: float = Field(default=1, gt=0)
    """In real time, whatever the clock's speed."""

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"


class _RefusedError(InstrumentError):
    """A SOAP fault: the link works, and the laser said no."""


class LaserTune(TunableLaser[LaserTuneSettings]):
    """`switch_off` has a connection of its own, so that it never waits for a step."""

    Settings = LaserTuneSettings

    def __init__(self, settings: LaserTuneSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self.tuning_s = settings.tuning_s
        self._schema = _SCHEMAS[0]
        self._tuning = False
        self._held_until_s = self._answered_s = 0.0
        self._connection = self._new_connection()

    def connect(self) -> Identity:
        self.close()
        self._find_schema()
        self.switch_off()
        version = self._call("GetVersionDetails")
        tuners = self._call("GetFactorySettings").findall(".//{*}LaserWaveNumberRanges")
        ranges_cm1 = tuple(
            (self._parse(float, each.get("lowerBound")), self._parse(float, each.get("upperBound")))
            for each in tuners
        )
        if not ranges_cm1:
            raise self.error(Reason.DEVICE_FAULT, "reports no tuning range. Have it serviced")
        self.ranges_cm1, self.pulses = ranges_cm1, self._read_pulses()
        serial = self._field(version, "FactorySerialNumber", str)
        return Identity(serial, f"{self._field(version, 'ModelName', str)} {serial}")

    @property
    def is_open(self) -> bool:
        return self.pulses is not None

    def close(self) -> None:
        self._connection.close()

    def _read_pulses(self) -> Pulses:
        """Only read: the laser keeps its user settings across reboots, so they are the user's."""
        settings = self._call("GetUserSettings")
        if self._field(settings, "LaserControlMode", str) != "InternallyControlled":
            raise self.error(
                Reason.DEVICE_FAULT,
                "gives the detector no reference in this mode. Set it to Internally Controlled",
            )
        return Pulses(
            self._field(settings, "PulseDuration", _seconds),
            self._field(settings, "PulsePeriod", _seconds),
        )

    def check(self) -> None:
        alarms = [alarm.text or "" for alarm in self._call("GetAlarms").findall(".//{*}Alarm")]
        if serious := [
            name for name in alarms if not name.startswith(("Warning_", "Information_"))
        ]:
            raise self.error(
                Reason.DEVICE_FAULT,
                f"has the alarm {', '.join(serious)}. Clear it at the laser, or have it serviced",
            )
        if self._read_pulses() != self.pulses:
            raise self.error(
                Reason.SOURCE_POWER,
                "has had its pulses changed, and so its power. Put them back, or measure "
                "`tip_power_mw` again and calibrate",
            )
        if self._power_state() != _READY:
            # It does not warm up by itself, and its idle timers let it cool again.
            self._call("SetPowerState", _READY)
            if self._power_state() != _READY:
                raise self.error(Reason.WARMING_UP, "is warming up. Wait until it is ready")

    def tune(self, wavenumber_cm1: float, halt: Halt) -> float:
        """Once lit it stays so on the way, which keeps the lock."""
        if (held_s := self._held_until_s - self.clock.now_s()) > 0:
            self.clock.wait(held_s, halt)
        tuned_s = self.clock.now_s() + self.settings.tuning_s
        self._tuning = True  # before the check, so that a stop either ends this step or sees it
        try:
            halt.raise_if_set()
            reply = self._call(
                "MoveTune",
                f"<q:WaveNumber>{float(wavenumber_cm1)!r}</q:WaveNumber>",
                ' duringTransition="LaserOn"',
            )
        except _RefusedError:
            halt.raise_if_set()  # a stop overtook the request
            raise
        finally:
            self._tuning = False
        reached = reply.findtext(".//{*}WaveNumber", str(wavenumber_cm1))  # it need not say
        reached_cm1 = self._parse(float, reached, "WaveNumber")
        if not abs(reached_cm1 - wavenumber_cm1) <= _TUNING_TOLERANCE_CM1:
            raise self.error(
                Reason.DEVICE_FAULT,
                f"went to {reached_cm1:g} cm-1 instead of {wavenumber_cm1:g}. Have it serviced",
            )
        self.clock.wait(tuned_s - self.clock.now_s())
        return max(tuned_s, self._answered_s)

    def switch_off(self) -> None:
        with closing(self._new_connection()) as connection:
            for _ in range(3):
                hold = f"<q:AndAllPendingForUp>PT{_HOLD_S}S</q:AndAllPendingForUp>" * self._tuning
                self._call("StopLasers", hold, connection=connection)
                if hold:
                    self._held_until_s = self.clock.now_s() + _HOLD_S
                status = self._call("GetCurrentOperationStatus", connection=connection)
                if self._field(status, "LaserFiring", str) in ("false", "0"):
                    return
                self.clock.wait(0.01)
        raise self.error(Reason.LIGHT_NOT_OFF, 'ignored "off" and is still lit. Cut its power')

    def _power_state(self) -> str:
        return (self._call("GetPowerState").text or "").strip()

    def _find_schema(self) -> None:
        for schema in _SCHEMAS:
            with suppress(_RefusedError):
                self._call("GetDeviceName", schema=schema)
                self._schema = schema
                return
        raise self.error(
            Reason.DEVICE_FAULT, f"has firmware older than {_SCHEMAS[-1]}. Have it updated"
        )

    def _new_connection(self) -> http.client.HTTPConnection:
        settings = self.settings
        return http.client.HTTPConnection(settings.host, settings.port, timeout=settings.timeout_s)

    def _call(
        self,
        operation: str,
        content: str = "",
        attributes: str = "",
        *,
        connection: http.client.HTTPConnection | None = None,
        schema: str | None = None,
    ) -> Element:
        connection = connection or self._connection
        request = _ENVELOPE.format(
            schema=schema or self._schema,
            operation=operation,
            attributes=attributes,
            content=content,
        )
        try:
            status, body = self._post(connection, operation, request.encode())
            envelope = ElementTree.fromstring(body) if status == 200 or status >= 500 else None
        except (OSError, http.client.HTTPException, ElementTree.ParseError) as error:
            connection.close()  # or a late reply would answer the next request
            raise self._link_error(error) from error
        if envelope is None or status != 200:
            text = f"HTTP {status}" if envelope is None else envelope.findtext(".//{*}faultstring")
            what = f"refused {operation} ({text}). See its own screen for the cause"
            refusal = self.error(Reason.DEVICE_FAULT, what)
            raise refusal if envelope is None else _RefusedError(refusal.reason, refusal.detail)
        if (reply := envelope.find(f".//{{*}}{operation}Response")) is None:
            connection.close()
            raise self._garbled(f"no answer to {operation}")
        return reply

    def _post(
        self, connection: http.client.HTTPConnection, operation: str, body: bytes
    ) -> tuple[int, bytes]:
        was_idle = connection.sock is not None
        headers = {"Content-Type": "text/xml", "SOAPAction": operation}
        try:
            connection.request("POST", "/", body, headers)
            arrived = connection.sock.recv(4096, socket.MSG_PEEK)
            arrived_s = self.clock.now_s()
            response = connection.getresponse()
        except ConnectionError:
            if not was_idle:
                raise
            # A server may drop an idle connection, and every operation that we use can be repeated.
            connection.close()
            return self._post(connection, operation, body)
        with response:
            content = response.read(_MAX_REPLY_BYTES)
            if response.length:
                raise http.client.IncompleteRead(content)
        # The lock-in settles while a reply is parsed, but headers alone prove no tuning.
        self._answered_s = arrived_s if arrived.endswith(content) else self.clock.now_s()
        return response.status, content

    def _field(self, parent: Element, name: str, parse: Callable[[str], T]) -> T:
        return self._parse(parse, parent.findtext(f".//{{*}}{name}"), name)

    def _parse(self, parse: Callable[[str], T], text: str | None, name: str = "range") -> T:
        with suppress(ValueError):
            if text and text.strip():
                return parse(text.strip())
        raise self._garbled(f"{name} {text!r}")

    def _link_error(self, error: Exception) -> InstrumentError:
        remedy = "Check its cable and power, and `host` and `port` in the settings file"
        if isinstance(error, http.client.IncompleteRead):
            return self.error(Reason.SHORT_FRAME, f"sent a short frame. {remedy}")
        if isinstance(error, TimeoutError):
            seen = f"did not answer within {self.settings.timeout_s:g} s"
            return self.error(Reason.DEVICE_TIMEOUT, f"{seen}. {remedy}")
        if isinstance(error, OSError):
            seen = f"is unplugged or switched off ({error})"
            return self.error(Reason.DEVICE_UNREACHABLE, f"{seen}. {remedy}")
        return self._garbled(ascii(str(error)[:32]))

    def _garbled(self, what: str) -> InstrumentError:
        return self.error(
            Reason.DEVICE_GARBLED,
            f"sent an unreadable reply ({what}). Check that `host` and `port` in the "
            "settings file lead to it",
        )


def _seconds(duration: str) -> float:
    """An XML duration of under a minute, such as "PT0.00001S"."""
    match = re.fullmatch(r"PT([\d.eE-]+)S", duration)
    if not match or not float(match[1]) > 0:
        raise ValueError(duration)
    return float(match[1])
