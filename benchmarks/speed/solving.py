"""The rows on reconstruction."""

from pathlib import Path

from benchmarks.speed.bench import Cost
from benchmarks.speed.table import Row

LARGE, TENTH = (2464, 3280), (779, 1037)
# The most for one more frame.
_FFTS = {"wiener": 10, "admm": 65, "unet": 25, "diffusion": 65, "rganet": 65}
_FFTS |= {"unet-light": 25, "diffusion-light": 65, "rganet-light": 65}


def _real(bench):
    folder = bench.data("data/captures/diffusercam")
    return folder / "psf.npy", sorted((folder / "measured").glob("*.npy"))[: 1 if bench.trial else None]


def _beside(bench, name, run, most):
    """`run` solves the real frames into the folder `out`."""
    psf, frames = _real(bench)
    folder, costs = bench.data("data/captures/diffusercam/truth"), []
    for solve in (_admm, run):
        bench.emptied("out")
        seconds = solve(bench, psf, frames)
        costs.append((seconds, bench.program("programs", "psnr_db", bench.data("score_pairs.py"), "out", folder).json))
    (ours, our_db), (theirs, their_db) = costs
    return Row(
        f"`admm` on nine real frames, beside {name}", ours, name, theirs.seconds, most, scores=(our_db, their_db)
    )


def _admm(bench, psf, frames, older=False):
    options = ("--psf", psf, "--model", "admm", "--format", "npy", "--out", "out")
    return bench.lenscap("infer", "files", *frames, *options, older=older)


def admm(bench):
    yield _beside(bench, "the older commit", lambda *given: _admm(*given, older=True), 1 / 1.5)


def lenslesspicam(bench):
    def run(bench, psf, frames):
        return bench.run(bench.peer_python, Path(__file__).with_name("peer.py"), psf, "out", *frames)

    yield _beside(bench, "LenslessPiCam", run, 1 / 50)


def deepinv(bench):
    yield _beside(bench, "deepinv", lambda bench, *given: bench.program("floors", "deepinv_fista", *given, "out"), 1)


def large(bench):
    def infer(model, shape, older=False):
        folder = bench.kept("image-{}x{}".format(*shape), lambda to: bench.program("inputs", "image", to, shape))
        options = ("--psf", folder / "psf.npy", "--model", model, "--out", "out")
        return bench.lenscap("infer", "files", folder / "frame.npy", *options, older=older)

    for model, most, most_mb in (("wiener", 2 / 5.5, 600), ("admm", 3 / 8.6, None)):
        shape = TENTH if bench.trial else LARGE
        cost, older, tenth = infer(model, shape), infer(model, shape, older=True), infer(model, TENTH)
        work = f"`{model}` on one image of 3280 × 2464"
        yield Row(work, cost, "the older commit", older.seconds, most, tenth, streams=False, most_mb=most_mb)


def frame(bench):
    for model, most in _FFTS.items():
        stored, (few, many) = bench.sizes(100)[1], bench.sizes(100 if model in ("wiener", "admm") else 50)
        infer = ("infer", "files", bench.capture(stored), "--model", model, "--out", "out", "--shard")
        tenth, whole = (bench.lenscap(*infer, f"1/{stored // count}") for count in (few, many))
        one = Cost((whole.seconds - tenth.seconds) / (many - few), whole.peak_mb)
        fft_s = bench.program("floors", "fft_s").json
        yield Row(f"one more stored frame through `{model}`", one, "an FFT", fft_s, most, tenth, whole=whole)


def lamp(bench):
    lit_s, plain_s = bench.program("programs", "lamp_s", bench.capture(bench.sizes(100)[0])).json
    yield Row("`admm` on a frame with a lamp in view", Cost(lit_s, 0), "no lamp", plain_s, 1 + 0.2 / plain_s)


def loop(bench):
    psf, frames = _real(bench)
    tenth, cost = (bench.program("programs", "loop", psf, frames, count).inner for count in bench.sizes(50))
    floor_s = bench.sizes(50)[1] * bench.program("floors", "fft_s").json
    yield Row("`reconstruct` with `admm` in a loop of 50 real frames", cost, "an FFT each", floor_s, 65, tenth)


def video(bench):
    def infer(count):
        folder = bench.kept(f"video-{count}", lambda to: bench.program("inputs", "video", to, count))
        options = ("--psf", folder / "psf.npy", "--model", "wiener", "--out", "out/video.mp4")
        return bench.lenscap("infer", "files", folder / "video.mp4", *options), folder / "video.mp4"

    (tenth, _), (cost, path) = map(infer, bench.sizes(300))
    floor = bench.program("floors", "recode", path, "out/recoded.mp4")
    yield Row("`wiener` from video to video, 300 frames of 480 × 270", cost, "PyAV alone", floor.seconds, None, tenth)


def mask_score(bench):
    options = ("--rig", "sim", "--model", "admm", "--dataset", bench.data("data/photos/test"), "--out", "out/page.html")
    tenth, cost = (bench.lenscap("mask", "score", *options, "--limit", count) for count in bench.sizes(20))
    stored, count = bench.sizes(100)[1], bench.sizes(20)[1]
    scoring = ("--model", "admm", "--no-lpips", "--shard", f"1/{stored // count}", "--shard-dir", "out")
    floor = bench.lenscap("evaluate", bench.capture(stored), *scoring)
    yield Row("`mask score` with `admm` on 20 scenes", cost, "`evaluate` of 20 frames", floor.seconds, None, tenth)


PARTS = {
    part.__name__.replace("_", "-"): part
    for part in (admm, lenslesspicam, deepinv, large, frame, lamp, loop, video, mask_score)
}
