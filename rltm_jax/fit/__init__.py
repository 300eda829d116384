"""The one pipeline of a fit; the consensus of its runs, support, and the ranking of words."""
