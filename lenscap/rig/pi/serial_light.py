"""An LED switched by the Pico that runs firmware/main.py, where the protocol is described."""

import errno
import itertools
import threading
import time
from contextlib import suppress

import serial

from lenscap.errors import LenscapError

_GREETING = "lenscap-light 1"
_REPLY_LIMIT_S = 2.0
_KEEP_ALIVE_S = 0.25
_RISE_NS = 10_000_000
_FLASH = "Copy firmware/main.py to the Pico as docs/hardware.md says, and check `light.port`."
_CANNOT_OPEN = {
    errno.ENOENT: "does not exist. Plug the Pico in, and set `light.port` to what `ls /dev/serial/by-id/*` shows.",
    errno.EACCES: "is closed to this user. Run `sudo usermod -aG dialout $USER`, and log in again.",
    errno.EAGAIN: "is in use. Close the program that has it open.",
}


class SerialLight:
    """The firmware puts the LED out when the host falls silent, so not even `kill -9` leaves it on."""

    def __init__(self, port: str) -> None:
        self._name = port
        try:
            self._port = serial.Serial(port, 115200, timeout=0.1, write_timeout=_REPLY_LIMIT_S, exclusive=True)
        except serial.SerialException as error:
            cause = _CANNOT_OPEN.get(error.errno or 0, f"cannot be opened ({error}). Check `light.port`.")
            raise LenscapError(f"The light's serial port {port} {cause}") from error
        self._tags = itertools.count(time.monotonic_ns() % 100_000)  # unlike those of an earlier run
        self._lock = threading.Lock()
        self._on = False
        self._fault: LenscapError | None = None
        self._closing = threading.Event()
        try:
            self._expect("HELLO", _GREETING)
            self._expect("OFF", "OFF")
        except BaseException:
            self._port.close()
            raise
        threading.Thread(target=self._keep_alive, name="light", daemon=True).start()

    def switch(self, on: bool) -> int:
        with self._lock:
            self._check()  # frames were taken on trust that it stayed lit
            fault, self._fault = self._fault, None
            if fault:
                raise fault
            self._on = False
            self._expect(*["ON" if on else "OFF"] * 2)
            self._on = on
        return time.monotonic_ns() + _RISE_NS

    def close(self) -> None:
        self._closing.set()
        with self._lock:
            self._on = False
            if self._port.is_open:
                with suppress(LenscapError):  # then the firmware's own time-out does it
                    self._expect("OFF", "OFF")
                self._port.close()

    def _keep_alive(self) -> None:
        while not self._closing.wait(_KEEP_ALIVE_S):
            with self._lock:
                self._check()

    def _check(self) -> None:
        try:
            if self._on and self._ask("STATE") != "ON":
                raise LenscapError(
                    "The point source went out by itself, so the frames just taken cannot be trusted. "
                    "Check the Pico's USB cable, and run this again."
                )
        except LenscapError as fault:
            self._on, self._fault = False, fault

    def _expect(self, command: str, wanted: str) -> None:
        if (reply := self._ask(command)) != wanted:
            raise LenscapError(f"The light on {self._name} answered {command} with {reply!r}. {_FLASH}")

    def _ask(self, command: str) -> str:
        tag = next(self._tags)
        prefix, heard = f"{tag} OK ".encode(), b""
        deadline = time.monotonic() + _REPLY_LIMIT_S
        try:
            self._port.write(f"\n{tag} {command}\n".encode())  # the first line end clears what others left
            while time.monotonic() < deadline:
                heard = heard[-256:] + self._port.read_until(size=256)
                last = heard.splitlines()[-1] if heard.endswith(b"\n") else b""
                if last.startswith(prefix):
                    return last.removeprefix(prefix).decode(errors="replace")
        except OSError as error:
            raise LenscapError(f"The light on {self._name} is gone ({error}). Plug the Pico in again.") from error
        if heard:
            raise LenscapError(f"The device on {self._name} answers, but not as lenscap's light does. {_FLASH}")
        raise LenscapError(f"The light on {self._name} does not answer. Unplug it and plug it in again. {_FLASH}")
