"""Policy, decoder, objective and gradient estimators: pure JAX and Flax."""
