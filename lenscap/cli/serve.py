"""`lenscap serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lenscap.cli.common import RigOption
from lenscap.errors import LenscapError

if TYPE_CHECKING:
    from lenscap.rig.protocols import Prompt, Rig


def serve(
    stdio: Annotated[bool, typer.Option("--stdio", help="Talk to the host on standard input and output.")] = False,
    rig: RigOption = None,
) -> None:
    """The Pi's end of the tether. `--rig ssh://user@host` starts it for you."""
    if not stdio:
        raise LenscapError("`serve` needs --stdio, and is started for you. On the host, give `--rig ssh://user@host`.")

    from lenscap.rig.select import choose_rig, open_rig
    from lenscap.rig.tether.server import serve_stdio

    def open_here(prompt: "Prompt", watched: bool) -> "Rig":
        settings = choose_rig(rig)
        if settings.kind == "ssh":
            raise LenscapError('This rig is itself a tether. Set `kind = "pi"` in its rig.toml, or unset LENSCAP_RIG.')
        return open_rig(settings, prompt, watched)

    serve_stdio(open_here)
