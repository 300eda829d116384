"""Atomic writes, scratch arrays, and guards on an output folder."""
