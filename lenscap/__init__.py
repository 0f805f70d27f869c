"""Calibrate, capture and reconstruct with a lensless camera."""
