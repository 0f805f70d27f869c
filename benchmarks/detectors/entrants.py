"""What is trained, and on which camera."""

from dataclasses import dataclass, replace

from lenscap.training.choices import Baseline
from lenscap.training.loop.recipe import Recipe
from lenscap.training.models.baselines import detector_recipe
from lenscap.training.models.rganet.parts import Design, Part
from lenscap.training.models.rganet.recipe import RganetRecipe

MASK, LENSLETS = "mask", "lenslets"


@dataclass(frozen=True)
class Entrant:
    label: str
    baseline: Baseline | None = None
    without: tuple[Part, ...] = ()
    teacher: bool = False
    concealed: float = 0
    camera: str = MASK

    def recipe(self, design: Design) -> Recipe:
        if self.baseline:
            return detector_recipe(self.baseline, design)
        return RganetRecipe(
            without=self.without, concealed=self.concealed, teacher=self.teacher, empty=0, design=design
        )

    @property
    def examples(self) -> str:
        """Entrants that agree in this learn from the very same examples."""
        return self.camera + "-raw" * (Part.OFE in self.without) + "-concealed" * bool(self.concealed)

    def run_name(self, seed: int) -> str:
        return f"{self.label}, {self.camera}, seed {seed}"


RGANET = Entrant("RGANet")
COMPARED = (
    RGANET,
    Entrant("RGANet with its teacher", teacher=True),
    Entrant("reconstruct, then detect", Baseline.RECONSTRUCT_THEN_DETECT),
    Entrant("LOINet", Baseline.LOINET),
    Entrant("LLI-T", Baseline.LLI_T),
    Entrant("ZoomNet", Baseline.ZOOMNET),
    Entrant("OCENet", Baseline.OCENET),
    Entrant("MSCAF-Net", Baseline.MSCAF_NET),
)
_CONTRIBUTIONS = (RGANET, Entrant("no FCE", without=(Part.FCE,)), Entrant("no RA", without=(Part.RA,)))
_PLAIN = Entrant("no FCE, and one gaze", without=(Part.FCE, Part.SECOND_GAZE))
_OTHER_PARTS = (
    Entrant("no SFFF", without=(Part.SFFF,)),
    Entrant("no HFD", without=(Part.HFD,)),
    Entrant("no denoiser", without=(Part.DENOISER,)),
    Entrant("no OFE", without=(Part.OFE,)),
    Entrant("with concealed examples", concealed=0.2),
)
ABLATED = (*_CONTRIBUTIONS, _PLAIN, *_OTHER_PARTS)
ABLATED_ON_LENSLETS = tuple(replace(each, camera=LENSLETS) for each in (*_CONTRIBUTIONS, _PLAIN))


def in_order(seeds: int, all_parts: bool) -> list[tuple[Entrant, int]]:
    """Every run. Those that a cut-off would cost come last."""
    first = dict.fromkeys((*COMPARED, *_CONTRIBUTIONS, _PLAIN, *ABLATED_ON_LENSLETS))
    return [(each, seed) for part in (first, _OTHER_PARTS * all_parts) for seed in range(seeds) for each in part]
