"""The monitor as a `Display`, for use from any thread."""

import os
import queue
import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import numpy as np

from lenscap.errors import LenscapError
from lenscap.rig.pi.window import Window
from lenscap.rig.settings import DisplaySettings

_LIMIT_S = 15
_EVENTS_EVERY_S = 0.05


class Monitor:
    """A thread of its own holds the window, and answers the desktop through long exposures and prompts."""

    def __init__(self, settings: DisplaySettings) -> None:
        self.settings = settings
        self._window: Window | None = None
        self._picture: np.ndarray | None = None
        self._dot_px = 0
        self._jobs: queue.SimpleQueue[tuple[Callable[[], Any], Future] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="monitor", daemon=True)
        self._thread.start()
        try:
            self._call(self._open_window)
        except BaseException:
            self.close()
            raise

    def show(self, picture: np.ndarray | None) -> int:
        self._picture = picture
        return self._call(self._draw)

    def show_dot(self, side_px: int) -> int:
        """Keep a white square in the scene's middle, or none for 0. Returns the time of the flip in ns."""
        self._dot_px = side_px
        return self._call(self._draw)

    @contextmanager
    def stepped_aside(self) -> Iterator[None]:
        """Give the screen and keyboard back to the terminal for a while. The picture is steady again afterwards."""
        self._call(self._close_window)
        yield
        self._call(self._open_window)

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join(_LIMIT_S)

    def _call(self, function: Callable[[], Any]) -> Any:
        result: Future = Future()
        self._jobs.put((function, result))
        try:
            return result.result(_LIMIT_S)
        except TimeoutError:
            raise LenscapError(
                f"The monitor has not taken a picture for {_LIMIT_S} s. Check that it is on and the desktop unlocked."
            ) from None

    def _serve(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=_EVENTS_EVERY_S)
            except queue.Empty:
                pass
            else:
                if job is None:
                    self._close_window()
                    return
                function, result = job
                try:
                    result.set_result(function())
                except Exception as error:
                    result.set_exception(error)
            if self._window and self._window.handle_events():
                os.kill(os.getpid(), signal.SIGINT)  # the window has the keyboard, so the terminal cannot send it

    def _open_window(self) -> None:
        self._window = Window(self.settings)
        self.driver, self.size = self._window.driver, self._window.size
        self._draw()
        # A desktop maps and resizes a new window in its own time.
        steady_at = time.monotonic() + max(self.settings.settle_s, 0.5)
        while time.monotonic() < steady_at:
            self._window.handle_events()
            time.sleep(_EVENTS_EVERY_S)

    def _close_window(self) -> None:
        window, self._window = self._window, None
        if window:
            window.close()

    def _draw(self) -> int:
        if self._window is None:  # a prompt was abandoned while the window had stepped aside
            self._open_window()
        assert self._window is not None
        self._window.draw(self._picture, self._dot_px)
        return time.monotonic_ns()


class NoMonitor:
    """For a camera that looks at the world."""

    def show(self, picture: np.ndarray | None) -> int:
        if picture is not None:
            raise LenscapError('This needs a monitor. Connect one, and take `driver = "none"` out of the rig file.')
        return time.monotonic_ns()

    def close(self) -> None:
        pass
