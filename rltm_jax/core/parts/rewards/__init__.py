"""The built-in rewards, by the names that `rewards` lists.

Each is made by a function of the few settings that it needs.
"""

from typing import Any

from rltm_jax.core.interfaces import TopicReward
from rltm_jax.core.parts.rewards.embedding import embedding
from rltm_jax.core.parts.rewards.neighbours import neighbours
from rltm_jax.core.parts.rewards.top_words import coherence, diversity
from rltm_jax.core.parts.rewards.words import words

TOPIC_REWARDS = {"coherence": coherence, "diversity": diversity}
REWARDS = {"words": words, "embedding": embedding, "neighbours": neighbours} | TOPIC_REWARDS


def is_topic_reward(given: Any) -> bool:
    return given in TOPIC_REWARDS if isinstance(given, str) else isinstance(given, TopicReward)
