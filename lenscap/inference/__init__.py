"""Measurements into pictures: solvers, ONNX models, scores and the live view."""
