"""Averaging and recording in the live view."""

import json

import cv2
import numpy as np

from lenscap.images.frames import open_frames
from lenscap.images.video_writer import VideoWriter
from lenscap.inference.live.recorder import Recorder
from tests.inference.live.browsing import expect
from tests.inference.live.running import wait_until

PHONE = {"width": 360, "height": 740}


def test_averaging_on_a_phone(page, view):
    stream = view.stream
    stream.set_exposure(0.02)
    page.set_viewport_size(PHONE)
    page.goto(view.url)
    expect(page.get_by_role("button", name="Off")).to_have_attribute("aria-pressed", "true")
    page.get_by_role("button", name="4 frames").click()
    expect(page.locator("#result-caption")).to_contain_text("mean of 4")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    captured = stream.captured
    mean = stream.measure(captured, stream.adjustments)
    assert np.all(mean.variance < 0.3 * captured.burst[-1].variance)

    page.locator("#snapshot").click()
    expect(page.locator("#snapshot-message")).to_contain_text("Saved")
    (folder,) = view.snapshots.iterdir()
    assert json.loads((folder / "picture.json").read_text())["averaged"] == 4
    assert np.load(folder / "average.npy").shape == mean.image.shape

    others, notify = [], stream.on_change  # the frames of the next picture
    stream.on_change = lambda: (stream.captured.slide is captured.slide or others.append(stream.captured), notify())
    stream.slides.step(1)
    assert len(wait_until(lambda: others)[0].burst) == 1
    page.get_by_role("button", name="Off").click()
    expect(page.locator("#result-caption")).not_to_contain_text("mean of")


def test_a_recording_plays_in_the_browser(page, view, monkeypatch):
    recorded, add = [], VideoWriter.add

    def noted(writer, picture, time_s):
        recorded.append(picture)
        add(writer, picture, time_s)

    monkeypatch.setattr(VideoWriter, "add", noted)
    page.set_viewport_size(PHONE)
    page.goto(view.url)
    view.snapshots.write_text("in the way")
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#record-message")).to_contain_text("Nothing can be recorded")
    view.snapshots.unlink()
    page.get_by_role("button", name="Record").click()
    expect(page.locator("#record-message")).to_contain_text("Recording to")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    wait_until(lambda: len(recorded) > 3)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("#record-message")).to_contain_text("Recorded")
    (path,) = view.snapshots.iterdir()
    with open_frames(path) as frames:
        coarse = [cv2.resize(one, (8, 8), interpolation=cv2.INTER_AREA) for one in (frames[-1].values, recorded[-1])]
        assert len(frames) == len(recorded) >= 3 and cv2.absdiff(*coarse).mean() < 6
    page.goto(path.as_uri())
    page.wait_for_function("() => document.querySelector('video').currentTime > 0.2")


def test_a_recording_survives_a_turn_and_a_kill(tmp_path):
    recorder = Recorder(simulated=False)
    recorder.start(tmp_path)
    for second in range(6):
        recorder.add(np.full((48, 64, 3) if second < 2 else (64, 48, 3), 128, np.uint8), 100.0 + second)
    with open_frames(recorder.path) as frames:  # not closed yet
        assert len(frames) >= 4 and frames[-1].values.shape == (48, 64, 3)
    assert recorder.steady(1, 0, "wiener") == 1 and recorder.steady(2, 0.1, "wiener") < 1.03
    assert recorder.steady(2, 0.2, "admm") == 2
    recorder.stop()
    assert recorder.steady(5, 0.3, "admm") == 5 and "6 frames" in recorder.note
