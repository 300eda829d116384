"""Grids of runs to tables and plots, and the paper's corpora."""
