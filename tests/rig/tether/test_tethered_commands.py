import subprocess
import sys

import h5py

from tests.rig.tether import far_side
from tests.support import lenscap, write_small_rig


def test_the_simulators_frames_stay_marked_and_its_calibration_is_refused_on_a_real_rig(sshd, bench):
    write_small_rig(sshd.home / "rig.toml")
    collect = ("collect", "--rig", sshd.url, "--dataset", "samples", "--exposure", 0.5, "--limit", 1, "--out")
    result = lenscap(*collect, "simulated.h5", cwd=bench)
    assert result.returncode == 0 and "simulated rig" in result.stderr
    with h5py.File(bench / "simulated.h5") as file:
        assert file.attrs["simulated"] and file["frames/valid"][()].tolist() == [1]

    far_side.install(sshd, shape=[248, 328])
    result = lenscap(*collect, "real.h5", cwd=bench)
    assert result.returncode == 1 and "made on the simulator" in result.stderr and not (bench / "real.h5").exists()


def test_a_terminals_ctrl_c_leaves_the_link_up_for_a_last_check(sshd):
    far_side.install(sshd)
    host = (
        "import os, signal, sys\n"
        "from lenscap.rig.frame import Shot\n"
        "from lenscap.rig.select import choose_rig, open_rig\n"
        "signal.signal(signal.SIGINT, lambda *_: print('heard'))\n"
        "rig = open_rig(choose_rig(sys.argv[1]), print)\n"
        "os.killpg(0, signal.SIGINT)\n"
        "print(len(list(rig.acquire([Shot(0.1)] * 30))))\n"
        "rig.close()\n"
    )
    result = subprocess.run(
        [sys.executable, "-c", host, sshd.url], start_new_session=True, capture_output=True, text=True, timeout=120
    )
    assert (result.stdout.split(), result.stderr) == (["heard", "30"], "")
