"""Keeping frames from queueing before they arrive, in a slow tether or in the camera's own buffers."""

from lenscap.rig.frame import NS, Metadata

_MIN_ALLOWED_S = 0.1
_GROWTH = 16


class Pace:
    """How many frames to ask a rig for in one call.

    A rig delivers every frame of a call, however slow the link, and starts each call with a fresh one. So a call
    should end before it falls an exposure behind. That shows as growth in the time from a frame's stamp to its
    arrival, which can be measured although the two are on different clocks.
    """

    def __init__(self) -> None:
        self._frames = 0
        self._least_ns = 0
        self._lag_s = 0.0
        self._allowed_s = _MIN_ALLOWED_S

    def next_call(self) -> int:
        frames, self._frames = self._frames, 0
        if frames < 2:
            return 2  # the fewest that can show a lag
        lag_per_frame_s = max(self._lag_s / (frames - 1), 1e-9)
        return min(1 + int(self._allowed_s / lag_per_frame_s), _GROWTH * frames)

    def arrived(self, metadata: Metadata, now_ns: int) -> None:
        offset_ns = now_ns - metadata.timestamp_ns
        self._least_ns = min(self._least_ns, offset_ns) if self._frames else offset_ns
        self._frames += 1
        self._lag_s = (offset_ns - self._least_ns) / NS
        self._allowed_s = max(metadata.exposure_s, _MIN_ALLOWED_S)

    @property
    def behind(self) -> bool:
        return self._lag_s > self._allowed_s
