"""Having the far end check its own devices, which works even when its rig will not open."""

from contextlib import closing
from typing import Any

from lenscap.errors import LenscapError
from lenscap.rig.tether.address import Address
from lenscap.rig.tether.ssh import Link, printable
from lenscap.rig.tether.wire import Kind, LinkLost, Message


def examine_far_end(address: Address) -> dict[str, Any]:
    link = Link(address)
    try:
        with closing(link):
            link.channel.send(Message(Kind.EXAMINE))
            link.channel.send(Message(Kind.CLOSE))
            while (reply := link.channel.receive()).kind not in (Kind.DONE, Kind.FAILED):
                pass
    except LinkLost as error:
        raise LenscapError(
            f"The link to {address.host} broke while it checked its devices ({link.last_words or error}). "
            "Log in and run `lenscap doctor` there."
        ) from error
    if reply.kind is Kind.FAILED:
        raise LenscapError(f"On {address.host}: {printable(str(reply.body.get('text')))}")
    return reply.body
