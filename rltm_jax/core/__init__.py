"""The model's parts and its objective: pure JAX and Flax."""
