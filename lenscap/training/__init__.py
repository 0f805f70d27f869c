"""PyTorch models, their training and their export. Needs the `train` extra."""
