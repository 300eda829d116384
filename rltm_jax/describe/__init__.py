"""A model and texts to names, quotes, trends, breakdowns and search."""
