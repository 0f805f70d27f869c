"""Datasets, the plan, the runner and the capture file."""
