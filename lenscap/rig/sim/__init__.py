"""The simulated rig. Nothing that calibrates, captures or reconstructs may read its true values."""
