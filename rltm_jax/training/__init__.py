"""State, step, the scan over steps, seeds and checkpoints."""
