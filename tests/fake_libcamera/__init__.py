"""A Raspberry Pi without the silicon: the real picamera2 runs on a fake libcamera, in front of a simulated bench.

`site/` goes on the path of the process under test, and holds the fake and the board. `pi.FakePi` stays in the test's
process, with Xvfb, the Pico and the optics, and hands the fake its frames over a Unix socket.
"""
