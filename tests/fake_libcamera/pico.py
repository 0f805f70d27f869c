"""The real firmware file, run behind a pty with MicroPython's few modules stood in for."""

import builtins
import os
import select
import threading
import time
import tty
from contextlib import suppress
from types import SimpleNamespace

from tests.support import ROOT

FIRMWARE = ROOT / "firmware" / "main.py"
TICKS = 2**30  # MicroPython's tick counter wraps here


class Pico:
    def __init__(self, on_change=lambda lit: None):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        self.lit, self.mute, self._on_change = False, False, on_change
        self._unplugged = False
        self._zero_ms = time.monotonic_ns() // 10**6 + 1000  # so that it wraps a second into every test
        self._thread = threading.Thread(target=self._run, name="pico", daemon=True)
        self._thread.start()

    def skip_ahead(self, seconds):
        self._zero_ms -= round(1000 * seconds)

    def close(self):
        if not self._unplugged:
            self._unplugged = True
            self._thread.join()
            os.close(self._master)
            os.close(self._slave)

    def _value(self, level=None):
        if level is not None and bool(level) != self.lit:
            self.lit = bool(level)
            self._on_change(self.lit)
        return int(self.lit)

    def _ticks_ms(self):
        if self._unplugged:
            raise KeyboardInterrupt
        return (time.monotonic_ns() // 10**6 - self._zero_ms) % TICKS

    def _write(self, text):
        if not self.mute:
            os.write(self._master, text.replace("\n", "\r\n").encode())

    def _run(self):
        def pin(number, mode, value):
            self._value(value)
            return SimpleNamespace(value=self._value)

        def poll():
            real = select.poll()
            return SimpleNamespace(register=real.register, poll=lambda ms: (self._ticks_ms(), real.poll(ms))[1])

        pin.OUT = 1
        stdin = SimpleNamespace(
            fileno=lambda: self._master, buffer=SimpleNamespace(read=lambda count: os.read(self._master, count))
        )
        modules = {
            "machine": SimpleNamespace(Pin=pin),  # with no PWM
            "select": SimpleNamespace(poll=poll, POLLIN=select.POLLIN),
            "sys": SimpleNamespace(stdin=stdin, stdout=SimpleNamespace(write=self._write)),
            "time": SimpleNamespace(
                ticks_ms=self._ticks_ms, ticks_diff=lambda new, old: (new - old + TICKS // 2) % TICKS - TICKS // 2
            ),
        }
        scope = {"__builtins__": vars(builtins) | {"__import__": lambda name, *_: modules[name]}}
        with suppress(KeyboardInterrupt):
            exec(compile(FIRMWARE.read_text(), FIRMWARE, "exec"), scope)
