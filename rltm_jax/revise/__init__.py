"""A model to the next one: edits, updates and teaching; and its audit."""
