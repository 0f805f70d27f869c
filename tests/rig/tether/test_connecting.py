import getpass
import shutil
import sys
from contextlib import closing

import pytest

from lenscap.errors import LenscapError
from lenscap.rig.frame import Shot
from lenscap.rig.select import choose_rig, open_rig
from lenscap.rig.tether import ssh
from lenscap.rig.tether.address import Address
from tests.support import lenscap, write_small_rig


def shape_of_a_frame(url):
    with closing(open_rig(choose_rig(url), pytest.fail)) as rig:
        return next(rig.acquire([Shot(0.1)])).raw.shape


def failure(sshd, tmp_path):
    result = lenscap("calibrate-psf", "--rig", sshd.url, cwd=tmp_path)
    assert result.returncode == 1 and "simulated" not in result.stderr and not list(tmp_path.iterdir())
    return result.stderr


@pytest.mark.parametrize(
    ("text", "arguments"),
    [
        ("ssh://cam", ["--", "cam"]),
        ("SSH://Pi@raspberrypi.local:2222/", ["-l", "Pi", "-p", "2222", "--", "raspberrypi.local"]),
        (" a.b@lab.example@my_pi-5 ", ["-l", "a.b@lab.example", "--", "my_pi-5"]),
        ("ssh://pi@[fe80::1%eth0]:22", ["-l", "pi", "-p", "22", "--", "fe80::1%eth0"]),
    ],
)
def test_addresses(text, arguments):
    assert Address.parse(text).arguments == arguments


@pytest.mark.parametrize(
    "text", ["", "-V", "pi@-V", "-l@cam", "a b", "cam;true", "$(true)", "`true`", "a\nb", "cam:0", "cam:99999", "cam/x"]
)
def test_what_ssh_or_a_shell_could_misread_is_no_address(text):
    with pytest.raises(LenscapError, match="not an address"):
        Address.parse(f"ssh://{text}")


def test_a_password_is_refused_and_not_repeated():
    with pytest.raises(LenscapError, match="Leave the password out") as caught:
        choose_rig("ssh://pi:raspberry@cam")
    assert "raspberry" not in str(caught.value)


def test_a_login_script_that_prints_and_puts_lenscap_on_the_path(sshd):
    shutil.rmtree(sshd.home / "lenscap")
    sshd.install(at="other venv/bin")
    write_small_rig(sshd.home / "rig.toml")
    login = sshd.home / "login"
    login.write_text(
        'PATH="$HOME/other venv/bin:$PATH"; seq 5000; echo oops >&2; printf "\\377\\000 no line end"\n'
        'eval "$SSH_ORIGINAL_COMMAND"\n'
    )
    keys = sshd.folder / "authorized_keys"
    keys.write_text(f'command="sh {login}" {keys.read_text()}')  # works whatever this user's shell is
    assert shape_of_a_frame(sshd.url) == (248, 328)


def test_the_rig_file_is_found_in_the_install_folder_unless_home_has_one(sshd):
    write_small_rig(sshd.home / "lenscap" / "rig.toml", shape=[200, 300])
    assert shape_of_a_frame(sshd.url) == (200, 300)
    write_small_rig(sshd.home / "rig.toml")
    assert shape_of_a_frame(sshd.url) == (248, 328)


def test_a_users_own_ssh_settings_do_not_break_the_stream(sshd):
    write_small_rig(sshd.home / "rig.toml")
    with (sshd.folder / "ssh_config").open("a") as config:
        config.write("RequestTTY force\nRemoteCommand tmux\n")
        config.write(f"Host cam\nHostName 127.0.0.1\nPort {sshd.relay.port}\nUser {getpass.getuser()}\n")
    assert shape_of_a_frame("ssh://cam") == (248, 328)


def test_a_refused_login(sshd, tmp_path):
    (sshd.folder / "authorized_keys").write_text("")
    assert "refused the login" in (message := failure(sshd, tmp_path)) and "ssh-copy-id" in message


def test_an_unknown_host_key(sshd, tmp_path):
    (sshd.folder / "known_hosts").write_text("")
    assert "host key" in failure(sshd, tmp_path)


def test_a_pi_that_cannot_be_reached(sshd, tmp_path):
    sshd.relay.down = True
    assert "cannot be reached" in failure(sshd, tmp_path)


def test_no_lenscap_on_the_pi(sshd, tmp_path):
    shutil.rmtree(sshd.home / "lenscap")
    assert "has no lenscap in ~/lenscap/.venv" in failure(sshd, tmp_path)


def test_a_broken_install_on_the_pi(sshd, tmp_path):
    sshd.install(sys.executable, "-S", "-m", "lenscap")
    with pytest.raises(LenscapError, match=r"did not start.*No module named 'typer'"):
        shape_of_a_frame(sshd.url)


def test_another_version_on_the_pi(sshd, tmp_path):
    other = "import importlib.metadata as m; m.version = lambda _: '99.0'; import lenscap.__main__"
    sshd.install(sys.executable, "-c", other)
    assert "has lenscap 99.0" in (message := failure(sshd, tmp_path)) and "same version on both" in message


@pytest.mark.parametrize(
    ("text", "message"),
    [('kind = "pi"\nmode = 1', "`mode` is not a setting"), ('kind="ssh"\nhost="127.0.0.1"', "itself")],
)
def test_a_bad_rig_file_on_the_pi(sshd, tmp_path, text, message):
    (sshd.home / "rig.toml").write_text(text)
    assert message in (said := failure(sshd, tmp_path)) and "On 127.0.0.1" in said


@pytest.mark.parametrize("command", ["read answer", "yes"])
def test_a_login_that_never_ends(sshd, monkeypatch, command):
    monkeypatch.setattr(ssh, "LOGIN_S", 1.5)
    sshd.install("sh", "-c", command)
    with pytest.raises(LenscapError, match="login never finished"):
        shape_of_a_frame(sshd.url)


def test_no_ssh_on_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LenscapError, match="Install the OpenSSH client"):
        shape_of_a_frame("ssh://127.0.0.1")


def test_serve_run_by_hand(tmp_path):
    assert "needs --stdio" in lenscap("serve", cwd=tmp_path).stderr
    result = lenscap("serve", "--stdio", cwd=tmp_path, stdin="hello, is anyone there?\n")
    assert result.returncode == 1 and "size limit" in result.stderr
