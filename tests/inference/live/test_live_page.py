"""The page, in Chromium."""

import base64
import io
import json
import re
import threading

import cv2
import numpy as np
import pytest
from PIL import Image

from lenscap.inference.networks.objects import OUTLINE
from tests.inference.live.browsing import expect, shown_frame
from tests.inference.live.running import live_view, wait_until

# The mean colour of an image's or a canvas's pixels, as the browser has them.
MEAN_COLOUR = """source => {
    const pen = new OffscreenCanvas(32, 32).getContext("2d");
    pen.drawImage(source, 0, 0, 32, 32);
    const data = pen.getImageData(0, 0, 32, 32).data;
    return [0, 1, 2].map((channel) => data.reduce((sum, value, i) => sum + (i % 4 === channel ? value : 0), 0) / 1024);
}"""


def test_a_visit(page, view):
    page.goto(view.url)
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#simulated")).to_be_visible()
    expect(page.locator("#result-caption")).to_have_text(re.compile(r"#\d+ · 200 ms · wiener"))
    expect(page.locator("#rate")).to_have_text(re.compile(r"[\d.]+ fps"))
    expect(page.locator("#latency")).to_have_text(re.compile(r"^[\d.]+ m?s"))
    expect(page.locator("#clipping")).not_to_contain_text("Shorten")
    result, screen, raw, histogram = (
        np.array(page.locator(f"#{name}").evaluate(MEAN_COLOUR)) for name in ("result", "screen", "raw", "histogram")
    )
    assert np.abs(result - screen).max() < 20 and raw.min() > 30 and histogram.max() > 25

    page.get_by_role("button", name="admm").click()
    expect(page.locator("#result-caption")).to_contain_text("admm")
    page.get_by_role("button", name="wiener").click()

    page.get_by_label("Exposure", exact=True).fill("500")
    page.keyboard.press("Enter")
    expect(page.locator("#exposure-message")).to_contain_text("write 500ms")
    page.get_by_label("Exposure", exact=True).fill("100ms")
    page.keyboard.press("Enter")
    expect(page.locator("#result-caption")).to_contain_text(re.compile(r"(100|99\.\d) ms · wiener"))
    expect(page.locator("#exposure-message")).to_be_hidden()
    page.get_by_label("Double the exposure").click()
    expect(page.locator("#exposure")).to_have_value("200 ms")

    page.keyboard.press("ArrowRight")
    expect(page.locator("#screen-caption")).to_contain_text("2/")


def test_the_pictures_controls(page, view):
    page.goto(view.url)
    expect(page.locator("#psnr")).to_have_text(re.compile(r"[\d.]+ dB"))
    expect(page.locator("#misfit")).to_have_text(re.compile(r"[01]\.\d × noise"))
    expect(page.locator("#electrons")).to_have_text(re.compile(r"[\d.]+ e⁻"))
    expect(page.get_by_role("button", name="Turn")).to_be_disabled()
    page.get_by_role("button", name="Full field").click()
    expect(page.locator("#psnr")).to_have_text("–")
    expect(page.locator("#result")).to_have_js_property("naturalWidth", 164)
    page.get_by_role("button", name="Turn").click()
    expect(page.locator("#picture-message")).to_have_text("Turned 270°.")
    expect(page.locator("#result")).to_have_js_property("naturalWidth", 124)
    for name, word in (("Subtract background", "less background"), ("White balance", "balanced")):
        page.get_by_role("button", name=name).click()
        expect(page.locator("#result-caption")).to_contain_text(word)
        page.get_by_role("button", name=name, pressed=True).click()
        expect(page.locator("#result-caption")).not_to_contain_text(word)
    page.keyboard.press("a")
    expect(page.locator("#exposure")).to_have_value("1 s")
    page.get_by_label("Halve the exposure").click()
    expect(page.locator("#auto")).to_have_attribute("aria-pressed", "false")
    expect(page.locator("#exposure")).to_have_value("500 ms")


def test_a_detectors_object_is_outlined_counted_and_saved(page, calibration, tmp_path):
    (tmp_path / "scenes").mkdir()
    ball = cv2.circle(np.full((384, 384, 3), (60, 90, 60), np.uint8), (150, 220), 70, (230, 60, 40), -1)
    Image.fromarray(ball).save(tmp_path / "scenes/ball.png")
    with live_view(calibration, tmp_path, dataset=tmp_path / "scenes") as view:
        page.goto(view.url)
        page.get_by_role("button", name="rganet", exact=True).click()
        expect(page.locator("#objects")).to_have_text("1")
        expect(page.locator("#misfit-reading")).to_be_hidden()
        page.get_by_role("button", name="Pause").click()
        page.get_by_role("button", name="Save snapshot").click()
        expect(page.locator("#snapshot-message")).to_contain_text("Saved")
        shown = Image.open(io.BytesIO(base64.b64decode(page.get_attribute("#result", "src").partition(",")[2])))
    (folder,) = view.snapshots.iterdir()
    assert np.array_equal(shown, Image.open(folder / "overlay.png"))
    assert (np.asarray(shown) == OUTLINE).all(axis=2)[140:300, 70:230].sum() > 300
    assert np.asarray(Image.open(folder / "mask.png"))[220, 150] > 128
    assert len(json.loads((folder / "picture.json").read_text())["objects"]) == 1


def test_clipping_is_called_out(page, view):
    expose = view.simulator.bench.expose
    view.simulator.bench.expose = lambda *arguments: 100 * expose(*arguments)
    page.goto(view.url)
    expect(page.locator("#clipping")).to_have_text(re.compile(r"[\d.]+ % clipped. Shorten the exposure."))
    expect(page.locator("#peak")).to_contain_text("100 %")


def test_a_stalled_camera_is_not_called_live(page, view):
    page.goto(view.url)
    shown_frame(page)
    expose, mended = view.simulator.bench.expose, threading.Event()
    view.simulator.bench.expose = lambda *arguments: mended.wait() and expose(*arguments)
    try:
        expect(page.locator("#state")).to_have_text("Waiting for the camera")
    finally:
        mended.set()
    expect(page.locator("#state")).to_have_text("Live")


def test_a_paused_page_saves_the_picture_that_it_shows_and_resumes_at_the_newest(page, view):
    page.goto(view.url)
    shown_frame(page)
    page.get_by_role("button", name="Pause").click()
    paused_at = shown_frame(page)
    wait_until(lambda: view.stream.result.captured.number > paused_at + 4)
    page.get_by_role("button", name="Save snapshot").click()
    expect(page.locator("#snapshot-message")).to_contain_text(f"Saved frame {paused_at} in")
    assert shown_frame(page) == paused_at and len(list(view.snapshots.glob("*/frame.h5"))) == 1
    page.get_by_role("button", name="Resume").click()
    assert wait_until(lambda: shown_frame(page) - paused_at) > 4


def test_the_page_outlives_a_restart_and_names_stay_text(page, calibration, tmp_path):
    name = "<img src=x onerror=alert(1)> & <b>"
    (tmp_path / "scenes").mkdir()
    Image.new("RGB", (64, 64), "orange").save(tmp_path / "scenes" / f"{name}.png")
    with live_view(calibration, tmp_path, dataset=None) as first:
        page.goto(first.url)
        shown_frame(page)
        expect(page.locator("#screen-figure")).to_be_hidden()
    expect(page.locator("#state")).to_have_text("Stopped")
    expect(page.locator("#page-message")).to_contain_text("has ended")
    with live_view(calibration, tmp_path, dataset=tmp_path / "scenes", port=first.port):
        expect(page.locator("#screen-caption")).to_contain_text(name)
        expect(page.locator("#state")).to_have_text("Live")
        assert page.locator("#screen-caption *").count() == 0


@pytest.mark.parametrize("size", [(360, 640), (740, 360), (1280, 720)])
def test_save_and_pause_are_in_view_just_under_the_picture(page, view, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    page.goto(view.url)
    shown_frame(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    picture = page.locator("#result").bounding_box()
    for name in ("Save snapshot", "Pause"):
        box = page.get_by_role("button", name=name).bounding_box()
        assert 0 < box["y"] - picture["y"] - picture["height"] < 20 and box["y"] + box["height"] <= size[1]
    sizes_px = page.locator("body *").evaluate_all("all => all.map(one => parseFloat(getComputedStyle(one).fontSize))")
    assert min(sizes_px) >= (15 if size[0] < 900 else 13)


def test_the_exposure_field_and_refusals_last_only_while_they_are_true(page, view):
    page.clock.install()
    page.goto(view.url)
    shown_frame(page)
    field, message = page.locator("#exposure"), page.locator("#exposure-message")
    field.fill("500")
    page.get_by_role("button", name="Set", exact=True).click()
    expect(message).to_contain_text("write 500ms")
    expect(field).to_have_value("500")
    page.locator("h1").click()
    expect(field).to_have_value("200 ms")
    expect(message).to_be_hidden()

    field.fill("0.2")  # the same exposure, in other words
    page.keyboard.press("Enter")
    expect(field).to_have_value("200 ms")
    view.stream.set_exposure(0.1)  # as another tab would
    expect(field).to_have_value("100 ms")

    view.simulator.bench.change(view.simulator.clock.now_ns(), screen_on=False)
    dark_from = view.stream.captured.number + 3
    wait_until(lambda: shown_frame(page) > dark_from)
    page.get_by_role("button", name="White balance").click()
    expect(page.locator("#picture-message")).to_contain_text("too dark")
    page.clock.fast_forward(11_000)
    expect(page.locator("#picture-message")).to_be_hidden()


def test_the_page_says_why_a_short_exposure_waits_after_a_long_one(page, view):
    page.goto(view.url)
    shown_frame(page)
    view.stream.set_exposure(3)
    wait_until(lambda: view.stream.exposing_s == 3)
    page.locator("#exposure").fill("0.1")
    page.keyboard.press("Enter")
    expect(page.locator("#exposure-message")).to_have_text("The camera first finishes a frame of 3 s…")
    expect(page.locator("#exposure-message")).to_be_hidden()
    expect(page.locator("#result-caption")).to_contain_text(re.compile(r"(100|99\.\d) ms"))


def test_a_truncated_picture_is_skipped_and_named(page, calibration, tmp_path):
    for name in "abc":
        Image.effect_noise((64, 64), 50).save(tmp_path / f"{name}.jpg")
    (tmp_path / "b.jpg").write_bytes((tmp_path / "b.jpg").read_bytes()[:900])
    with live_view(calibration, tmp_path, dataset=tmp_path) as view:
        page.goto(view.url)
        for button, name in (("Next picture", "c.jpg"), ("Previous picture", "a.jpg")):
            page.get_by_label(button).click()
            expect(page.locator("#screen-caption")).to_contain_text(name)
        expect(page.locator("#screen-message")).to_contain_text(re.compile(r"Skipped 1 picture.*b\.jpg", re.S))
