"""What can be chosen about the network. It imports no torch, so that the command line can offer the choices."""

from dataclasses import dataclass, replace
from enum import StrEnum

from lenscap.training.choices import Size

CONCEALED, EMPTY = 0.0, 0.12  # the usual shares of simulated scenes whose object is disguised, and taken away


class Part(StrEnum):
    """What an ablation can leave out."""

    OFE = "ofe"  # the network sees the measurement itself
    ADMM = "admm"  # the denoiser gets one Wiener result, and nothing from the solver
    DENOISER = "denoiser"  # the OFE is the Wiener filter alone
    SIE = "sie"  # the frequency cues alone
    FCE = "fce"
    SFFF = "sfff"  # the cues are added up
    RA = "ra"  # the second gaze sees the same image as the first
    SECOND_GAZE = "second-gaze"  # RA and HFD go with it
    HFD = "hfd"  # the second gaze has the last word


@dataclass(frozen=True)
class Design:
    backbone: str  # timm's name
    input_px: int
    width: int  # channels of every feature map after the backbone
    radius: float  # where FCE's split starts, in bands of its DCT
    denoises: bool
    shared_gaze: bool  # one RGM's weights serve both gazes
    light_filters: bool  # SFFF's 17 × 17 filter is a row and a column for each channel
    # As in `rganet-light`: SFFF has a rank of 4, FCE no whitening and RA no peak, and nothing judges presence.
    first_release: bool = False
    without: frozenset[Part] = frozenset()

    def lacking(self, *parts: Part) -> "Design":
        return replace(self, without=self.without | set(parts))

    @property
    def has_denoiser(self) -> bool:
        return self.denoises and not {Part.OFE, Part.DENOISER} & self.without

    @property
    def takes_admm(self) -> bool:
        """Only a denoiser can join the solver's result and the filter's."""
        return self.has_denoiser and Part.ADMM not in self.without

    @property
    def joining_kernel(self) -> int:
        """Of the convolutions that take several feature maps at once."""
        return 1 if self.light_filters else 3


DESIGNS = {
    # A camera that resolves 30 of these 96 pixels reaches only the first few bands.
    Size.COMPACT: Design(
        "vit_small_patch14_dinov2.lvd142m",
        input_px=96,
        width=48,
        radius=1.5,
        denoises=True,
        shared_gaze=True,
        light_filters=True,
        without=frozenset({Part.FCE, Part.SECOND_GAZE}),  # FCE and RA gain nothing, and a second gaze doubles a step
    ),
    Size.PAPER: Design("pvt_v2_b1.in1k", 352, 64, 5, False, shared_gaze=False, light_filters=False),
}
FIRST_RELEASE = Design("convnext_atto.d2_in1k", 128, 24, 3.5, False, True, True, first_release=True)
