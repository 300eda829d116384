"""The built-in rewards, by the names that `rewards` lists.

Each is made by a function of the few settings that it needs.
"""

from rltm_jax.model.rewards.embedding import embedding
from rltm_jax.model.rewards.neighbours import neighbours
from rltm_jax.model.rewards.words import words

REWARDS = {"words": words, "embedding": embedding, "neighbours": neighbours}
