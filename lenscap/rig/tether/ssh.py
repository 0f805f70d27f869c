"""Starting `lenscap serve --stdio` through the system's ssh, and saying why it would not start."""

import signal
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from functools import partial
from typing import IO

from lenscap.errors import LenscapError
from lenscap.rig.tether.address import Address
from lenscap.rig.tether.channel import Channel
from lenscap.rig.tether.wire import GREETING, release

# A command run by ssh gets neither an activated venv nor the PATH of a login. Nothing that a user typed goes in here.
_REMOTE_COMMAND = (
    "exec sh -c '"
    'cd; test -e rig.toml || cd "$HOME/lenscap" 2>/dev/null; '
    'PATH="$HOME/lenscap/.venv/bin:$PATH:$HOME/.local/bin"; '
    "exec lenscap serve --stdio'"
)
_OPTIONS = (
    "RequestTTY=no",  # a terminal would alter the bytes
    "RemoteCommand=none",
    "ForwardX11=no",  # or the scenes would be shown on this machine
    "ForwardAgent=no",
    "ClearAllForwardings=yes",
    "Compression=no",
    "ControlPath=none",  # a shared connection would outlive a dead link, and reconnecting would reuse it
    "ConnectTimeout=15",
)
LOGIN_S = 120.0  # time enough to type a password
_MAX_LOGIN_BYTES = 1 << 20
_EXIT_S = 5.0
_SSH_FAILED, _NOT_FOUND = 255, 127  # exit codes


class Refused(LenscapError):
    """A failure to connect that trying again will not cure."""


def printable(text: str) -> str:
    """Another machine's text, without the codes that would steer this one's terminal."""
    return "".join(character for character in text if character.isprintable() or character == "\n")


class Link:
    """One ssh process, with a lenscap of the same release at its far end."""

    def __init__(self, address: Address) -> None:
        self._address = address
        options = [word for option in _OPTIONS for word in ("-o", option)]
        try:
            self._process = _start_deaf_to_ctrl_c(["ssh", *options, *address.arguments, _REMOTE_COMMAND])
        except FileNotFoundError as error:
            raise Refused("This machine has no `ssh` command. Install the OpenSSH client.") from error
        stdin, stdout, stderr = self._process.stdin, self._process.stdout, self._process.stderr
        assert stdin and stdout and stderr
        self._said: deque[str] = deque(maxlen=3)
        self._listener = threading.Thread(target=self._listen, args=(stderr,), daemon=True)
        self._listener.start()
        try:
            self._greet(stdout)
        except BaseException:
            self._process.terminate()  # lets a password prompt give the terminal its echo back
            self._wait(0.5)
            self._process.kill()
            self._process.wait()
            stdin.close()
            stdout.close()
            raise
        self.channel = Channel(stdout, stdin)

    @property
    def last_words(self) -> str:
        """The end of what ssh and the far side wrote to stderr."""
        return " ".join(self._said)

    def close(self, wait: bool = True) -> None:
        """The far side closes its rig when its input ends."""
        try:
            self.channel.close()
            self._wait(_EXIT_S if wait else 0.5)
        finally:
            self._process.kill()
            self._process.wait()

    def _wait(self, timeout_s: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout_s)
            self._listener.join(1)

    def _listen(self, stderr: IO[bytes]) -> None:
        with stderr:
            while line := stderr.readline(500):
                if text := printable(line.decode(errors="replace")).strip():
                    self._said.append(text)

    def _greet(self, stdout: IO[bytes]) -> None:
        heard = bytearray()  # a login script may print anything first
        reader = threading.Thread(target=_read_greeting, args=(stdout, heard), daemon=True)
        reader.start()
        reader.join(LOGIN_S)
        host, login = self._address.host, f"`ssh {self._address}`"
        if reader.is_alive() or len(heard) >= _MAX_LOGIN_BYTES:
            raise LenscapError(
                f"lenscap did not start on {host}, because the login never finished. "
                f"Check that {login} gets to a prompt, and that no login script there waits for input."
            )
        if GREETING not in heard:
            self._wait(_EXIT_S)
            raise self._explain(host, login)
        theirs = printable(heard.rpartition(GREETING)[2][:100].decode(errors="replace")).strip()
        if theirs != release():
            raise Refused(
                f"{host} has lenscap {theirs}, and this machine has {release()}. Install the same version on both."
            )

    def _explain(self, host: str, login: str) -> LenscapError:
        code, said = self._process.returncode, self.last_words or "no reason was given"
        if code == _NOT_FOUND:
            return Refused(
                f"{host} has no lenscap in ~/lenscap/.venv, on its PATH or in ~/.local/bin ({said}). "
                "Install it there as docs/hardware.md says, or link to it from ~/.local/bin."
            )
        if code != _SSH_FAILED:
            return LenscapError(f"lenscap did not start on {host} ({said}). Log in and run `lenscap doctor` there.")
        if "Host key verification failed" in said:
            return Refused(
                f"ssh does not know {host}'s host key, or it has changed. Run {login} and follow its advice."
            )
        if "Permission denied (" in said or "Too many authentication failures" in said:
            return Refused(
                f"{host} refused the login ({said}). "
                f"Check the user name, and install your key with `ssh-copy-id {self._address}`."
            )
        return LenscapError(
            f"{host} cannot be reached ({said}). Check that it is on, that SSH is enabled, and that {login} works."
        )


def _start_deaf_to_ctrl_c(command: list[str]) -> subprocess.Popen:
    """ssh keeps the terminal, to ask for a password, but must outlast a Ctrl-C: the run may want a few more frames."""
    pipe = subprocess.PIPE
    start = partial(subprocess.Popen, command, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)
    if sys.platform == "win32":
        return start(creationflags=subprocess.CREATE_NEW_PROCESS_GROUP)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})  # a child inherits the mask
    try:
        return start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _read_greeting(stdout: IO[bytes], heard: bytearray) -> None:
    """Read up to the end of the greeting's line, and not a byte more."""
    with suppress(OSError, ValueError):  # the stream is closed under a login that never finishes
        while len(heard) < _MAX_LOGIN_BYTES and (line := stdout.readline(_MAX_LOGIN_BYTES)):
            heard += line
            if GREETING in line:
                return
