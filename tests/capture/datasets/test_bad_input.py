import os
import shutil
import sys
from pathlib import Path

import pytest

from lenscap.capture.datasets import sources
from lenscap.errors import LenscapError
from tests.capture.datasets.building import opened, picture, pictures, write_folder, write_zip
from tests.support import lenscap

either_form = pytest.mark.parametrize("write", [write_folder, write_zip])


@either_form
def test_every_corrupt_picture_is_named(write):
    bad = {"cut.png": picture(1)[:45], "cut.jpg": picture(1, ".jpg")[:-30], "empty.png": b"", "page.jpg": b"<html>"}
    with pytest.raises(LenscapError) as refusal:
        opened(write("data", pictures("good.png") | bad | {"phone.HEIC": b"\0\0\0\x18ftypheic"}))
    assert {line.split()[0] for line in str(refusal.value).splitlines()[1:-1]} == {*bad, "phone.HEIC"}


def test_a_long_list_of_faults_is_cut_short():
    with pytest.raises(LenscapError, match=r"29\.png .*\n  and 70 more\n"):
        opened(write_zip("data.zip", {f"{number}.png": b"" for number in range(100)}))


@either_form
@pytest.mark.parametrize(
    ("paths", "message"),
    [
        ([], "holds no pictures"),
        (["Train/", "Test/"], "holds no pictures. There are no pictures in Test/, Train/"),
        (["low/1.png", "high/1.png", "low/2.png"], "low/2.png has no normal-light picture"),
        (["Low/low1.png", "Normal/normal1.png", "Normal/normal2.png"], "normal2.png has no low-light picture"),
        (["Train/low/1.png", "Train/high/1.png", "Test/high/1.png"], "Test/high/1.png has no low-light picture"),
        (["low/1.png", "high/"], "low/1.png has no normal-light picture"),
        (["Imgs/1.jpg", "GT/", "GT/Thumbs.db"], "Imgs/1.jpg has no mask"),
        (["Images/Test/1.jpg", "GT/1.png", "GT/2.png"], "GT/2.png has no picture"),
        (["Imgs/1.jpg", "Imgs/1.png", "GT/1.png"], "Imgs/1.jpg and Imgs/1.png would pair with the same file"),
        (["Images/Test/1.jpg", "Images/Train/1.jpg", "GT/1.png"], "would pair with the same file"),
        (["a.png", "a_mask.png", "b.png"], "b.png has no mask"),
        (["A/low/1.png", "A/high/1.png", "B/Imgs/1.jpg", "B/GT/1.png"], "more than one dataset"),
    ],
)
def test_missing_pairs_and_empty_folders_are_named(write, paths, message):
    with pytest.raises(LenscapError, match=message):
        opened(write("data", pictures(*paths)))


def test_a_mask_of_other_proportions_is_named():
    with pytest.raises(LenscapError, match=r"GT/1.png has other proportions than Imgs/1.jpg"):
        opened(write_folder("data", pictures("Imgs/1.jpg") | {"GT/1.png": picture(255, size=(8, 8))}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"split": "val"}, "no split `val`. Give --split as one of test, train, or all"),
        ({"subset": "dogs"}, "no subset `dogs`. Give --subset as one of cats, or all"),
        ({"show": "low"}, "no low-light and normal-light pairs"),
        ({"show": "dim"}, "Give --show normal or --show low"),
        ({"data_root": Path("nowhere")}, "no folder nowhere"),
        ({"data_root": Path("~no-such-user")}, "no folder ~no-such-user"),
    ],
)
def test_a_choice_that_the_dataset_lacks_is_refused(options, message):
    with pytest.raises(LenscapError, match=message):
        opened(write_folder("data", pictures("cats/train/1.png", "cats/test/1.png")), **options)


def test_a_name_that_fits_nothing_or_too_much_is_refused():
    for folder in ("LOL-v2", "LOL_v2"):
        write_folder(folder, {})
    for name, message in (("", "name is empty"), ("~nobody/x", "no dataset"), ("LOLv2", "could be LOL-v2 or LOL_v2")):
        with pytest.raises(LenscapError, match=message):
            opened(name)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content, entry: content[:entry], "nor a whole ZIP"),
        (lambda content, entry: content[: entry + 8] + b"\1" + content[entry + 9 :], "has a password"),
        (lambda content, entry: content[: entry + 10] + b"\x09" + content[entry + 11 :], "unusual compression"),
        (lambda content, entry: content[: entry + 16] + b"1234" + content[entry + 20 :], "a.png cannot be read.*CRC"),
    ],
)
def test_a_zip_that_cannot_be_read_is_refused(damage, message):
    content = write_zip("data.zip", pictures("a.png")).read_bytes()
    Path("data.zip").write_bytes(damage(content, content.index(b"PK\1\2")))
    with pytest.raises(LenscapError, match=message):
        opened("data.zip")


def test_a_zip_is_read_in_place(tmp_path):
    assert opened(write_zip("data.zip", pictures("../a.png", "./b.png", "/c.png"))).names == ["a.png", "b.png", "c.png"]
    assert list(tmp_path.iterdir()) == [tmp_path / "data.zip"]


@either_form
@pytest.mark.parametrize(("limit", "message"), [("MAX_ENTRIES", "over 2 files"), ("MAX_FILE_BYTES", "over the limit")])
def test_the_limits_hold(write, limit, message, monkeypatch):
    monkeypatch.setattr(sources, limit, 2)
    with pytest.raises(LenscapError, match=message):
        opened(write("data", pictures("a.png", "b.png", "c.png")))


def test_links_are_followed_but_not_in_circles_and_a_broken_one_is_named():
    write_folder(".", pictures("data/a.png", "elsewhere/b.png"))
    for name, target in (("more", "../elsewhere"), ("self", "."), ("up", "..")):
        Path("data", name).symlink_to(target)
    assert opened("data").names == ["a.png", "more/b.png"]
    Path("data/gone.png").symlink_to("nowhere")
    with pytest.raises(LenscapError, match=r"gone.png .*broken link"):
        opened("data")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow no such names")
def test_names_that_are_not_utf8_can_be_stored():
    name = os.fsdecode(b"caf\xe9")
    dataset = opened(write_folder(name, pictures(f"{name}.png")))
    assert (dataset.name, dataset.names) == (r"caf\xe9", [r"caf\xe9.png"])


def test_collect_names_a_corrupt_picture_before_it_makes_a_file(bench):
    write_folder("data", pictures("a.png") | {"z.png": b"?"})
    before = set(bench.iterdir())
    result = lenscap("collect", "--dataset", shutil.make_archive("all", "zip", "data"), "--exposure", 0.5, cwd=bench)
    assert result.returncode == 1
    assert "z.png is not a picture" in result.stderr
    assert set(bench.iterdir()) == before | {bench / "all.zip"}
