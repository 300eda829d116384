"""The stored model, and the one way from texts to scores, proportions and `fits`."""
