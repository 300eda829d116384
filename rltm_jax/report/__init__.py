"""The HTML report, and its plots as Python functions."""
