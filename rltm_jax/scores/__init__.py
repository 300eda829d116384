"""Scores for any tool's topics: coherence, overlap, alignment and stability."""
