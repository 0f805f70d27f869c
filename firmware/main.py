"""lenscap's point source: MicroPython for a Raspberry Pi Pico, with an LED on GP15.

The pin is only ever high or low. PWM would put bands into a rolling shutter's frames.

The host sends lines of ASCII over USB, `TAG COMMAND`, and each is answered with the same tag:

    7 HELLO    7 OK lenscap-light 1
    8 ON       8 OK ON
    9 STATE    9 OK ON, or 9 OK OFF
    10 OFF     10 OK OFF
    11 BLINK   11 ERROR unknown command

The LED goes out 3 s after the last known command, so a host that dies cannot leave it on.
"""

import select
import sys
import time

from machine import Pin

LED_PIN = 15
SILENCE_MS = 3000
MAX_LINE = 64


def obey(command, led):
    """Carry out a command and return the answer, or None if it is unknown."""
    if command == "HELLO":
        return "lenscap-light 1"
    if command in ("ON", "OFF"):
        led.value(command == "ON")
    elif command != "STATE":
        return None
    return "ON" if led.value() else "OFF"


def serve(led):
    waiting = select.poll()
    waiting.register(sys.stdin, select.POLLIN)
    line, heard_ms = "", time.ticks_ms()
    while True:
        if led.value() and time.ticks_diff(time.ticks_ms(), heard_ms) > SILENCE_MS:
            led.value(0)
        if not waiting.poll(50):
            continue
        code = sys.stdin.buffer.read(1)[0]
        if code not in (10, 13):
            line = (line + (chr(code) if 32 <= code < 127 else "?"))[:MAX_LINE]
        elif line:
            tag, _, command = line.partition(" ")
            answer = obey(command, led)
            if answer:
                heard_ms = time.ticks_ms()
            sys.stdout.write(tag + (" OK " + answer if answer else " ERROR unknown command") + "\n")
            line = ""


led = Pin(LED_PIN, Pin.OUT, value=0)
try:
    serve(led)
finally:
    led.value(0)
