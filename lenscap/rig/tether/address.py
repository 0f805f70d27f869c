"""Where a tethered rig is."""

import re
from dataclasses import dataclass

from lenscap.errors import LenscapError

# No part can begin with a dash or hold what a shell reads: ssh may paste them into a user's ProxyCommand.
_FORM = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@-]*)@)?"
    r"(?:(?P<name>\w[\w.-]*)|\[(?P<ipv6>[0-9a-f:.]+(?:%\w+)?)\])(?::(?P<port>\d{1,5}))?/?",
    re.ASCII | re.IGNORECASE,
)


@dataclass(frozen=True)
class Address:
    host: str
    user: str | None = None
    port: int | None = None

    @classmethod
    def parse(cls, text: str) -> "Address":
        if re.search(r":.*@", text.split("://")[-1]):
            raise LenscapError("Leave the password out of the rig's address. ssh asks for it, or uses your key.")
        match = _FORM.fullmatch(text.strip())
        if not match or not 0 < int(match["port"] or 22) < 65536:
            raise LenscapError(
                f"{text!r} is not an address. Write ssh://[user@]host[:port], as in ssh://pi@raspberrypi.local."
            )
        return cls(match["name"] or match["ipv6"], match["user"], int(match["port"]) if match["port"] else None)

    @property
    def arguments(self) -> list[str]:
        """For ssh. What is left out comes from the user's own ssh configuration."""
        user = ["-l", self.user] if self.user else []
        port = ["-p", str(self.port)] if self.port else []
        return [*user, *port, "--", self.host]

    def __str__(self) -> str:
        """As it would be typed after `ssh`."""
        return (f"-p {self.port} " if self.port else "") + (f"{self.user}@" if self.user else "") + self.host
