"""`lenscap serve`."""

from typing import TYPE_CHECKING, Annotated

import typer

from lenscap.cli.common import RigOption
from lenscap.errors import LenscapError

if TYPE_CHECKING:
    from lenscap.rig.settings import RigSettings


def serve(
    stdio: Annotated[bool, typer.Option("--stdio", help="Talk to the host on standard input and output.")] = False,
    rig: RigOption = None,
) -> None:
    """The Pi's end of the tether. `--rig ssh://user@host` starts it for you."""
    if not stdio:
        raise LenscapError("`serve` needs --stdio, and is started for you. On the host, give `--rig ssh://user@host`.")

    from lenscap.cli.doctor.rounds import examine_for_host
    from lenscap.rig.select import choose_rig, open_rig
    from lenscap.rig.tether.server import serve_stdio

    def settings() -> "RigSettings":
        chosen = choose_rig(rig)
        if chosen.kind == "ssh":
            raise LenscapError('This rig is itself a tether. Set `kind = "pi"` in its rig.toml, or unset LENSCAP_RIG.')
        return chosen

    serve_stdio(lambda prompt, watched: open_rig(settings(), prompt, watched), lambda: examine_for_host(settings()))
