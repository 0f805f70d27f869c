"""Messages over a pair of pipes. Threads compress and move them, so that neither end waits for the link."""

import queue
import threading
import time
from contextlib import suppress
from typing import IO

from lenscap.rig.tether.wire import Kind, LinkLost, Message, decode, encode

SILENCE_S = 15.0  # after this long without a byte, the other end counts as gone
_PING_S = 1.0
_POLL_S = 0.2
_MAX_ARRAYS_WAITING = 2
_MAX_UNREAD = 64  # messages; more than a rig's read-ahead can have under way


class Channel:
    """Takes over two unbuffered streams, and closes each when it has done with it."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self._inbox: queue.Queue[Message | None] = queue.Queue(_MAX_UNREAD)
        self._outbox: queue.SimpleQueue[Message | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_MAX_ARRAYS_WAITING)
        self._heard_s = time.monotonic()
        self._fault: str | None = None
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()
        threading.Thread(target=self._read_all, daemon=True).start()

    def send(self, message: Message) -> None:
        """Queue a message. On a lost link it is dropped, and `receive` says so once all that came has been read."""
        while message.array is not None and not self._room.acquire(timeout=_POLL_S):
            if self._lost():
                return
        self._outbox.put(message)

    def receive(self) -> Message:
        while (message := self.poll(_POLL_S)) is None:
            pass
        return message

    def poll(self, timeout_s: float = 0) -> Message | None:
        fault = self._lost()
        try:
            return self._inbox.get(timeout=0 if fault else timeout_s)
        except queue.Empty:
            if fault:
                raise LinkLost(fault) from None
            return None

    def close(self) -> None:
        """Send what is queued, unless the link is lost, and then the end of the stream."""
        self._outbox.put(None)
        deadline_s = time.monotonic() + SILENCE_S
        while self._writer.is_alive() and not self._lost() and time.monotonic() < deadline_s:
            self._writer.join(_POLL_S)

    def _lost(self) -> str | None:
        if not self._fault and time.monotonic() - self._heard_s > SILENCE_S:
            self._fault = f"nothing came for {SILENCE_S:g} s"
        return self._fault

    def _read(self, count: int) -> bytes:
        parts = []
        while count:
            part = self._incoming.read(min(count, 1 << 16))
            if not part:
                raise LinkLost("the connection closed")
            self._heard_s = time.monotonic()
            parts.append(part)
            count -= len(part)
        return b"".join(parts)

    def _read_all(self) -> None:
        with self._incoming:
            try:
                while True:
                    message = decode(self._read)
                    if message.kind is not Kind.PING:
                        self._inbox.put(message)
            except (LinkLost, OSError) as error:
                self._fault = self._fault or str(error)
                with suppress(queue.Full):
                    self._inbox.put_nowait(None)  # wakes `receive`

    def _write_all(self) -> None:
        # A broken pipe is left for the reader to report, after the other end's last words.
        with suppress(OSError), self._outgoing:
            while (message := self._next_to_write()) is not None:
                for part in encode(message):
                    rest = memoryview(part)
                    while rest:
                        rest = rest[self._outgoing.write(rest) :]
                if message.array is not None:
                    self._room.release()

    def _next_to_write(self) -> Message | None:
        try:
            return self._outbox.get(timeout=_PING_S)
        except queue.Empty:
            return Message(Kind.PING)
