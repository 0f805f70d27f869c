"""The built-in models' names, and the defaults among them. It imports nothing, so that `--help` may read it."""

SOLVERS = ("wiener", "admm", "fista")
NETWORKS = ("unet", "diffusion")
LIGHT_NETWORKS = ("unet-light", "diffusion-light")  # for a calibrated rig, or a slow computer
DETECTOR = "rganet"
DETECTORS = (DETECTOR, "rganet-light")
PLUG_AND_PLAY = "pnp"  # a solver, with a network for its prior
METHODS = (*SOLVERS, PLUG_AND_PLAY, *NETWORKS, *LIGHT_NETWORKS)  # those that give a picture
SHIPPED_MODELS = (PLUG_AND_PLAY, *NETWORKS, *LIGHT_NETWORKS, *DETECTORS)  # each has a file
MODELS = (*METHODS, *DETECTORS)

LEARNT_METHOD = "learnt"  # only a calibration from pairs has it, and there it is the default
DEFAULT_METHOD = "diffusion-light"  # scores best on a calibrated rig
UNCALIBRATED_METHOD = "admm"  # copes best with a cropped pattern and an imperfect PSF
COMPARED_METHODS = ("wiener", "admm", "unet", "diffusion")  # the low-light paper's table


def is_function(name: str) -> bool:
    """Whether this names a user's own method, as `FILE.py:FUNCTION` does."""
    return name.lower().endswith(".py") or name.rpartition(":")[0].lower().endswith(".py")
