"""Earlier stored formats to today's. Only the loaders import it."""
