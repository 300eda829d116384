"""Trained runs to one model: ensemble, proportions, ranking, choosing K and breakdowns."""
