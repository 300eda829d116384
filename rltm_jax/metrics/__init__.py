"""Coherence and diversity of topics."""
