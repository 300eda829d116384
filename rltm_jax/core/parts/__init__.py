"""The distributions, estimators and rewards that a model is put together from."""
