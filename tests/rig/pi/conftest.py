from contextlib import ExitStack, closing

import pytest

from lenscap.rig.pi.rig import open_pi_rig
from tests.fake_libcamera.pi import BOARDS, FakePi
from tests.rig.truth import EXACT_SIM


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def enter_pi(stack):
    """Makes this process a Pi until the test ends."""

    def enter(*board, **sim):
        return stack.enter_context(stack.enter_context(FakePi(*board, **EXACT_SIM | sim)).inside())

    return enter


@pytest.fixture(params=BOARDS, ids=lambda pair: "pi{}-{}".format(*pair))
def board(request):
    return request.param


@pytest.fixture
def pi(enter_pi, board):
    return enter_pi(*board)


@pytest.fixture
def open_rig(stack):
    def open_(pi, monitor=True, **tables):
        tables = tables if monitor else tables | {"display": {"driver": "none"}}
        return stack.enter_context(closing(open_pi_rig(pi.settings(**tables), pi.follow)))

    return open_
