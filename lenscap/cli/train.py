"""`lenscap train`. Each command makes a recipe, and has the options of `TrainOptions` besides its own."""

from collections.abc import Callable
from inspect import Parameter, Signature, signature
from typing import TYPE_CHECKING, Annotated, Any

import typer

from lenscap.cli.train_options import TrainOptions
from lenscap.errors import LenscapError
from lenscap.training.choices import Baseline, Size
from lenscap.training.models.rganet.parts import CONCEALED, EMPTY, Part

if TYPE_CHECKING:
    from lenscap.training.data.sources import Source
    from lenscap.training.loop.recipe import Recipe

app = typer.Typer(help="Train a model. Needs the `train` extra.", no_args_is_help=True)

SizeChoice = Annotated[Size, typer.Option(case_sensitive=False, help="`paper` wants a GPU.")]
Light = Annotated[bool, typer.Option("--light", help="A smaller network, for a slow computer.")]


def _command(recipe: Callable[..., "Recipe"]) -> Callable[..., None]:
    """A recipe's parameter `source` is no option: it is given what the model learns from."""
    own, shared = (dict(signature(each).parameters) for each in (recipe, TrainOptions))
    takes_source = own.pop("source", None)

    def train(**given: Any) -> None:
        chosen = {name: given.pop(name) for name in own if name in given}
        TrainOptions(**given).run(
            recipe.__name__, lambda source: recipe(source, **chosen) if takes_source else recipe(**chosen)
        )

    parameters = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*shared.values(), *own.values())]
    train.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    return app.command(recipe.__name__, help=f"{recipe.__doc__} An interrupted run resumes.")(train)


@_command
def unet(light: Light = False) -> "Recipe":
    """Train the one-pass network."""
    from lenscap.training.models.unet import UNetRecipe

    return UNetRecipe(light)


@_command
def diffusion(
    size: SizeChoice = Size.COMPACT,
    lpips_weight: Annotated[
        float | None, typer.Option(min=0, max=100, help="More gives more texture. 0 spares a 0.5 GB download.")
    ] = None,
    light: Light = False,
) -> "Recipe":
    """Train the low-light diffusion model."""
    from lenscap.training.models.diffusion.light_recipe import LightRecipe
    from lenscap.training.models.diffusion.recipe import PaperRecipe
    from lenscap.training.models.diffusion.wide_recipe import WideRecipe

    if light and size is Size.PAPER:
        raise LenscapError("--light and --size paper are two different networks. Leave one out.")
    return (PaperRecipe if size is Size.PAPER else LightRecipe if light else WideRecipe)(lpips_weight)


@_command
def unrolled() -> "Recipe":
    """Train solver steps through a fitted --calibration, on its pairs and any folder of photographs."""
    from lenscap.training.models.unrolled import UnrolledRecipe

    return UnrolledRecipe()


@_command
def denoiser() -> "Recipe":
    """Train a prior for `pnp`, on photographs."""
    from lenscap.training.models.denoiser import DenoiserRecipe

    return DenoiserRecipe()


@_command
def rganet(
    size: SizeChoice = Size.COMPACT,
    without: Annotated[
        list[Part] | None, typer.Option(case_sensitive=False, help="Leave a part out, for an ablation. Repeat it.")
    ] = None,
    concealed: Annotated[
        float, typer.Option(min=0, max=1, help="The share of simulated scenes whose object is camouflaged first.")
    ] = CONCEALED,
    empty: Annotated[
        float, typer.Option(min=0, max=1, help="The share of simulated scenes whose object is taken away.")
    ] = EMPTY,
    backbone: Annotated[
        str | None, typer.Option(metavar="NAME", help="timm's name, in place of the size's own.")
    ] = None,
    side: Annotated[int | None, typer.Option(min=64, max=1024, help="Of the square that it sees, in pixels.")] = None,
    teacher: Annotated[bool, typer.Option(help="Learn from the clean scene too, and not only from its mask.")] = True,
    int8: Annotated[bool, typer.Option("--int8", help="Store the weights in 8 bits, which halves the file.")] = False,
    thrifty: Annotated[bool, typer.Option("--thrifty", help="Take cheaper steps, for a short run on a CPU.")] = False,
    pretrained: Annotated[bool, typer.Option(help="Start the backbone from its published weights, a download.")] = True,
    light: Annotated[bool, typer.Option("--light", help="Build the small form of rganet-light.")] = False,
) -> "Recipe":
    """Train the network that finds concealed objects."""
    from lenscap.training.models.rganet.recipe import RganetRecipe

    recipe = RganetRecipe(size, without or [], concealed, pretrained, teacher, empty, backbone, side, int8, thrifty)
    if light:
        recipe.make_light()
    return recipe


@_command
def baseline(
    source: "Source",
    name: Annotated[Baseline, typer.Option(case_sensitive=False, help="Which network.")],
    lpips_weight: Annotated[
        float | None, typer.Option(min=0, max=100, help="For one that reconstructs. 0 spares a 0.5 GB download.")
    ] = None,
) -> "Recipe":
    """Train one of the networks that the papers compare theirs with."""
    from lenscap.training.models.baselines import baseline_recipe

    return baseline_recipe(name, source, lpips_weight)
