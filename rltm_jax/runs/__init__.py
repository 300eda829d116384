"""The host's side of training: the plan, memory, devices, feeding, scheduling and checkpoints."""
