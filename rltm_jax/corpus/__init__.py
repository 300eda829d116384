"""Texts to words, counts and embeddings."""
