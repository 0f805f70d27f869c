"""The linear step of ADMM, with two real planes carried through each FFT as the parts of one complex plane."""

import cv2
import numpy as np
from scipy import fft


def parts(pair: np.ndarray) -> np.ndarray:
    """A view of complex planes as float32, with the real and the imaginary part along a last axis."""
    return pair.view(np.float32).reshape(*pair.shape, 2)


def whole_spectrum(half: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """What `fft2` gives for the real planes of which `rfft2` gave this."""
    return fft.fft2(fft.irfft2(half, shape))


class PairedFilter:
    """Turns a + i b into gain · (H x + i x) + through · (a + i b), where x minimises

        ρ ‖H x − a‖² + Σ weight · |X|² − 2 ⟨x, μ b⟩.

    `transfer` (H) and `weight` cover all frequencies, as `fft2` orders them. With Z for the transform of a + i b, the
    transforms of a and b are sums of Z(f) and Z*(−f), so the whole step is two products between two FFTs.
    """

    def __init__(
        self, transfer: np.ndarray, weight: np.ndarray, rho: float, mu: float, gain: float = 1, through: float = 0
    ) -> None:
        pixels = transfer.shape[-2] * transfer.shape[-1]
        onward = (transfer + np.complex64(1j)) * (
            np.float32(gain / 2 / pixels) / (np.float32(rho) * (transfer.real**2 + transfer.imag**2) + weight)
        )
        back = np.float32(rho) * transfer.conj()
        self._direct = onward * (back - np.complex64(1j * mu)) + np.float32(through / pixels)
        self._mirrored = onward * (back + np.complex64(1j * mu))

    def apply(self, pair: np.ndarray, spare: np.ndarray) -> None:
        """In place, on contiguous complex64 planes. `spare` is as large, and is overwritten."""
        _transform(pair, inverse=False)
        np.conjugate(pair[..., :1, :1], out=spare[..., :1, :1])
        np.conjugate(pair[..., :1, :0:-1], out=spare[..., :1, 1:])
        np.conjugate(pair[..., :0:-1, :1], out=spare[..., 1:, :1])
        np.conjugate(pair[..., :0:-1, :0:-1], out=spare[..., 1:, 1:])
        spare *= self._mirrored
        pair *= self._direct
        pair += spare
        _transform(pair, inverse=True)


def _transform(pair: np.ndarray, inverse: bool) -> None:
    """In place and unscaled. OpenCV's FFT is the faster one where it has Intel's routines, and the slower elsewhere."""
    if cv2.ipp.useIPP():
        for plane in parts(pair).reshape(-1, *pair.shape[-2:], 2):
            cv2.dft(plane, plane, cv2.DFT_INVERSE if inverse else 0)
    elif inverse:
        pair[...] = fft.ifft2(pair, norm="forward", overwrite_x=True)
    else:
        pair[...] = fft.fft2(pair, overwrite_x=True)
