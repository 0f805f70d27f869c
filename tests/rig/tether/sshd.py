"""A real sshd on loopback, with keys and a home of its own, behind a relay that can cut the link.

from tests.rig.tether.sshd import sshd  # noqa: F401

def test_something(sshd):
    write_small_rig(sshd.home / "rig.toml")
    sshd.install(env={...})  # only if the far side needs variables, or another program
    rig = open_rig(choose_rig(sshd.url), prompt)  # commands run as subprocesses find it too
"""

import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

from tests.support import ROOT, missing

LOOPBACK = "127.0.0.1"


class Relay:
    """Carries TCP connections to a port, as a network would."""

    def __init__(self, target_port):
        self._target_port = target_port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port = self._listener.getsockname()[1]
        self.down = False  # while set, new connections are dropped
        self._sockets, self._frozen = [], set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Break every connection, so that both ends notice."""
        for each in list(self._sockets):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def freeze(self):
        """Lose all that the present connections carry, and tell neither end."""
        self._frozen.update(self._sockets)

    def close(self):
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self.cut()
        for each in (self._listener, *self._sockets):
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                if self.down:
                    near.close()
                    continue
                far = socket.create_connection((LOOPBACK, self._target_port))
                self._sockets += [near, far]
                for source, sink in ((near, far), (far, near)):
                    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=(source, sink), daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if source not in self._frozen:
                    sink.sendall(data)
        if source not in self._frozen:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_WR)


class Sshd:
    def __init__(self, folder, port, relay):
        self.folder, self.home, self.relay = folder, folder / "home", relay
        self.url = f"ssh://{getpass.getuser()}@{LOOPBACK}:{relay.port}"
        self.direct_url = f"ssh://{getpass.getuser()}@{LOOPBACK}:{port}"
        self.path = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"  # its `ssh` reads only this server's files

    def install(self, *command, env=None, at="lenscap/.venv/bin"):
        """Make `~/<at>/lenscap` run `command`, by default this checkout's lenscap, with these variables."""
        variables = [f"{name}={value}" for name, value in ({"PYTHONPATH": ROOT} | (env or {})).items()]
        words = ["env", *variables, *map(str, command or (sys.executable, "-m", "lenscap"))]
        return _write_script(self.home / at / "lenscap", f'exec {shlex.join(words)} "$@"')


def _write_script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def _write_files(folder, ssh):
    (folder / "home").mkdir(parents=True)
    for key in ("host_key", "user_key"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    shutil.copy(folder / "user_key.pub", folder / "authorized_keys")
    (folder / "known_hosts").write_text("test-pi " + (folder / "host_key.pub").read_text())
    (folder / "ssh_config").write_text(
        f'IdentityFile "{folder}/user_key"\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n'
        f'UserKnownHostsFile "{folder}/known_hosts"\nGlobalKnownHostsFile /dev/null\nHostKeyAlias test-pi\n'
        "KexAlgorithms curve25519-sha256\n"
    )
    (folder / "sshd_config").write_text(
        f'ListenAddress {LOOPBACK}\nHostKey "{folder}/host_key"\nAuthorizedKeysFile "{folder}/authorized_keys"\n'
        f'SetEnv "HOME={folder}/home" PATH=/usr/bin:/bin\nPidFile none\nStrictModes no\nUsePAM no\nPermitUserRC no\n'
        "PasswordAuthentication no\nKbdInteractiveAuthentication no\nDisableForwarding yes\n"
    )
    _write_script(folder / "bin" / "ssh", f'exec {shlex.join([ssh, "-F", str(folder / "ssh_config")])} "$@"')


@contextmanager
def running_sshd(folder):
    ssh, daemon = shutil.which("ssh"), shutil.which("sshd", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    if not ssh or not daemon:
        missing("OpenSSH's client or server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # as root it will not start without
    _write_files(folder, ssh)
    with socket.create_server((LOOPBACK, 0)) as spare:
        port = spare.getsockname()[1]
    log = folder / "sshd.log"
    log.touch()
    with ExitStack() as started:
        process = subprocess.Popen([daemon, "-D", "-f", folder / "sshd_config", "-p", str(port), "-E", log])
        started.callback(process.wait)
        started.callback(process.terminate)
        deadline = time.monotonic() + 30
        while "Server listening" not in log.read_text():
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.01)
        relay = Relay(port)
        started.callback(relay.close)
        server = Sshd(folder, port, relay)
        server.install()
        yield server


@pytest.fixture
def sshd(tmp_path_factory, monkeypatch):
    with running_sshd(tmp_path_factory.mktemp("sshd")) as server:
        monkeypatch.setenv("PATH", server.path)
        yield server
