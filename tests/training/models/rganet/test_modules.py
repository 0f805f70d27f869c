from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import fft

from lenscap.errors import LenscapError
from lenscap.training.choices import Size
from lenscap.training.models.rganet.amplifier import RA
from lenscap.training.models.rganet.backbone import SIE, STRIDES
from lenscap.training.models.rganet.frequency import FCE
from lenscap.training.models.rganet.fusion import correlate
from lenscap.training.models.rganet.jitter import jitter
from lenscap.training.models.rganet.losses import structure_loss
from lenscap.training.models.rganet.network import RGANet
from lenscap.training.models.rganet.parts import DESIGNS, Part

COMPACT = replace(DESIGNS[Size.COMPACT], backbone="test_vit", input_px=64, width=8, without=frozenset())


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def square(side=64):
    """Off the middle and off the diagonal, so that no mirror or transpose goes unseen."""
    mask = torch.zeros(1, 1, side, side)
    mask[..., side // 8 : 3 * side // 8, side // 2 : 7 * side // 8] = 1
    return mask


def test_the_linear_form_of_sfff_equals_the_papers_product():
    first, second, features = torch.randn(2, 4, 6, 10), torch.randn(2, 4, 6, 10), torch.randn(2, 7, 6, 10)
    found = correlate(first, second, features)
    for item in range(2):
        s1, s2, t = (each[item].permute(1, 2, 0).reshape(60, -1) for each in (first, second, features))
        fusion = s1 @ s2.T
        assert fusion.shape == (60, 60)
        torch.testing.assert_close(found[item].permute(1, 2, 0).reshape(60, 7) * 60 * 4**0.5, fusion @ t)


def test_fce_splits_each_patchs_dct_at_the_radius():
    image, fce = torch.randn(1, 3, 16, 24), FCE(4, radius=2.5)
    low, high = (each[0, 64:128, 1, 2].detach().reshape(8, 8).numpy() for each in fce.split(image))
    spectrum = fft.dctn(image[0, 1, 8:16, 16:24].numpy(), norm="ortho")
    np.testing.assert_allclose(low + high, spectrum, atol=1e-5)
    inside = np.zeros((8, 8), bool)
    inside[:3, :3] = True
    np.testing.assert_array_equal(np.abs(low) > np.abs(high), inside)


def test_ra_magnifies_the_attended_region_and_its_inverse_undoes_it():
    magnification = RA()(20 * square(32) - 10)
    magnified = magnification.apply(square(128))
    for axis in (2, 3):
        assert magnified.amax(axis).sum() > 1.4 * square(128).amax(axis).sum()
    assert ((magnification.undo(magnified) > 0.5) == square(128)).all()
    places = torch.stack(torch.meshgrid(*[torch.arange(128.0)] * 2, indexing="ij"))[None]
    assert (magnification.apply(places) - places).abs().max() > 10
    assert (magnification.undo(magnification.apply(places)) - places)[..., 1:-1, 1:-1].abs().max() < 0.1


def test_ra_magnifies_a_small_object_more_than_a_large_one():
    def gain(reach):
        mask = torch.zeros(1, 1, 32, 32)
        mask[..., 16 - reach : 16 + reach, 16 - reach : 16 + reach] = 1
        return RA()(20 * mask - 10).apply(mask).sum() / mask.sum()

    assert gain(2) > 3 > gain(8) > 1.5


@pytest.mark.parametrize("name", ["test_vit", "test_convnext", "test_resnet"])
def test_any_kind_of_backbone_gives_the_same_pyramid_at_any_side(name):
    sie = SIE(name, 8, input_px=64)
    for side in (64, 96):
        assert [each.shape[1:] for each in sie(torch.rand(2, 3, side, side))] == [
            (8, side // s, side // s) for s in STRIDES
        ]


@pytest.mark.parametrize("name", ["no_such_network", "mixer_s32_224"])
def test_a_backbone_that_does_not_fit_is_refused(name):
    with torch.device("meta"), pytest.raises(LenscapError, match=f"`{name}` cannot be the backbone"):
        SIE(name, 8)


def test_ra_leaves_an_image_alone_when_nothing_draws_attention():
    image = torch.rand(1, 3, 64, 64)
    torch.testing.assert_close(RA()(torch.full((1, 1, 16, 16), -1e4)).apply(image), image, atol=1e-4, rtol=0)


def test_the_second_gazes_answer_is_warped_back_onto_the_scene():
    class Brightness(torch.nn.Module):
        def forward(self, image):
            logits = 5 * torch.nn.functional.avg_pool2d(image[:, :1], 4)
            return logits.expand(-1, COMPACT.width, -1, -1), logits, None

    network = RGANet(COMPACT.lacking(Part.SIE))
    network.gazes[0] = Brightness()
    for logits in network.logits(square(128).expand(1, 6, -1, -1)):
        assert ((logits > 0) == square(32)).all()


@pytest.mark.parametrize("without", [set(), *({part} for part in Part if part is not Part.OFE)], ids=str)
def test_each_part_can_be_left_out_and_all_the_rest_learns(without):
    network = RGANet(COMPACT.lacking(*without))
    kept = {name.rsplit(".", 1)[-1] for name, _ in network.named_modules()}
    gone = {Part.RA, Part.HFD} if Part.SECOND_GAZE in without else without
    assert {Part.DENOISER, Part.SIE, Part.FCE, Part.SFFF, Part.RA, Part.HFD} - kept == gone - {Part.ADMM}
    look = network.look(torch.rand(2, 3 if without & {Part.ADMM, Part.DENOISER} else 6, 64, 64))
    assert len(look.logits) == (1 if Part.SECOND_GAZE in without else 2 if Part.HFD in without else 3)
    (structure_loss(look.logits, square().expand(2, -1, -1, -1)) + look.presence.sum()).backward()
    assert all(each.grad is not None and each.grad.isfinite().all() for each in network.parameters())


def test_a_network_with_no_cues_is_refused():
    with pytest.raises(LenscapError, match="sees nothing"):
        RGANet(COMPACT.lacking(Part.SIE, Part.FCE))


@pytest.mark.parametrize("mask", [square() * 0, square(), square() * 0 + 1], ids=["empty", "square", "full"])
def test_the_loss_is_finite_and_least_for_the_right_answer(mask):
    right, wrong = ((sign * 1e3 * (2 * mask - 1)).requires_grad_() for sign in (1, -1))
    assert structure_loss([right], mask).item() == pytest.approx(0, abs=1e-6)
    loss = structure_loss([right, wrong], mask)
    loss.backward()
    assert 1 < loss < np.inf
    assert right.grad.isfinite().all() and wrong.grad.isfinite().all()


def test_a_mistake_costs_more_near_the_outline():
    def loss(column):
        logits = 20 * square() - 10
        logits[..., 16, column] = 10
        return structure_loss([logits], square())

    assert loss(31) > 2 * loss(5)


def test_jitter_moves_the_mask_with_the_scene():
    wiener, truth, mask = jitter(*(square().expand(16, channels, -1, -1) for channels in (6, 3, 1)))
    assert torch.equal(wiener, truth.repeat(1, 2, 1, 1))
    torch.testing.assert_close(wiener / wiener.amax(dim=(2, 3), keepdim=True), mask.expand_as(wiener))
    on_the_left = mask[..., :32].sum(dim=(1, 2, 3)) > mask[..., 32:].sum(dim=(1, 2, 3))
    assert 0 < on_the_left.sum() < 16
