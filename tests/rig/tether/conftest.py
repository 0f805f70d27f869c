from tests.rig.tether.sshd import sshd  # noqa: F401
