"""Python runs this at start-up, so PYTHONPATH alone turns a process into one on a Pi."""

import fake_board

board = fake_board.Board()
board.install()
