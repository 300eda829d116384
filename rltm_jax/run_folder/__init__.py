"""A run's folder: writing it, resuming it, and changing it in place."""
