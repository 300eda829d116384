"""A model to the next one: edits and updates."""
