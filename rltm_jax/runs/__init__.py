"""Arrays to trained seeds: devices, feeding and checkpoints."""
