"""Texts to vectors: the encoder and its files, the cache, and predicted vectors."""
