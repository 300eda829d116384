"""The paper's model, with rewards for the coherence and the diversity of its topics' words.

    rltm fit 20newsgroups.jsonl.gz --config coherent --split-column split --seeds 3 --out runs/news

The rewards join once the topics have formed. docs/reproduction.md has the figures. Its NPMI on the
training documents was optimised, so judge it on others.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    return load_config(
        "paper",
        paper_protocol=False,
        rewards=("words", "coherence", "diversity"),
        topic_reward_start=0.7,
        topic_temperature=2.0,
        topic_cooling=0.075,
        diversity_weight=0.6,
    )
