"""Training as pure JAX: start, batches, optimiser, step and scan."""
