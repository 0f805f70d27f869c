"""A long run of numbered pictures, with late controls, dropped frames and a link that is cut."""

import random
from contextlib import closing

from lenscap.rig.frame import Shot
from lenscap.rig.select import choose_rig, open_rig
from tests.rig.tether import far_side


def ordeal(sshd, seed, count=1000, cuts=4, settle_s=None):
    """All that was wrong with the frames, in words, and how many times the rig was opened again."""
    rng = random.Random(seed)
    far_side.install(
        sshd, control_delay_frames=rng.randint(1, 6), control_jitter_frames=3, dropped_frames=0.15, noise_seed=seed
    )
    wanted = [(number, rng.choice([0.3, 0.5, 0.7]), rng.choice([1, 2])) for number in range(1, count + 1)]
    shots = (Shot(exposure_s, far_side.numbered(n), gain, settle_s=settle_s) for n, exposure_s, gain in wanted)
    cut_at, frames = rng.sample(range(0, count - 20, 20), cuts), []  # apart, or two would cut one connection
    with closing(open_rig(choose_rig(sshd.url), print)) as rig:
        for frame in rig.acquire(shots):
            if len(frames) in cut_at:
                sshd.relay.cut()
            frames.append(frame)

    faults = [] if len(frames) == count else [f"{len(frames)} frames came for {count} shots"]
    for (number, exposure_s, gain), frame in zip(wanted, frames, strict=False):
        if (seen := frame.raw[0, :2].tolist()) != [number, number]:
            faults.append(f"frame {number} saw pictures {seen[0]} to {seen[1]}")
        if abs(frame.metadata.exposure_s - exposure_s) > 0.002 or frame.metadata.gain != gain:
            faults.append(f"frame {number} has {frame.metadata.exposure_s} s at gain {frame.metadata.gain}")
    return faults, (sshd.home / "events").read_text().count("opened") - 1
