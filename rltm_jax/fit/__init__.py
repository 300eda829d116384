"""A corpus and a config to trained seeds, and those to a model."""
