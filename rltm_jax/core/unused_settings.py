"""Which settings a config's parts never read, and why."""

from collections.abc import Mapping
from typing import Any

from rltm_jax.core.parts.rewards import TOPIC_REWARDS, is_topic_reward

ADAMW = (
    *("learning_rate", "learning_rate_warmup", "learning_rate_final", "beta_rate_factor"),
    *("adam_b1", "adam_b2", "weight_decay", "clip_norm"),
)


def find_unused(values: Mapping[str, Any]) -> dict[str, str]:
    """From a setting's name to the reason why its value changes nothing."""
    network, estimator, rewards = values["network"], values["estimator"], values["rewards"]
    policy, is_linear = values["policy"] or "categorical", network == "linear"
    is_one_hot = getattr(policy, "one_hot", policy == "categorical")
    has_factors = getattr(policy, "stand_in", policy == "gaussian")
    # A user's own reward or estimator may read any field of `Hyper`.
    is_built_in = all(isinstance(x, str) for x in (estimator, *rewards))
    # Whether a rule holds, its reason, and the settings that it makes idle.
    rules: list[tuple] = [
        (network != "mlp", "the network is no MLP", "hidden_sizes", "activation", "skip_path"),
        (
            is_linear or (network == "mlp" and not values["hidden_sizes"]),
            "the network has no hidden layer",
            *("activation", "inference_dropout"),
        ),
        (
            is_linear and is_one_hot and values["start"] != "random",
            "the start sets every weight",
            "initializer",
        ),
        (policy != "gaussian", "the policy is not the Gaussian", "rl_policy", "learn_mean"),
        (is_one_hot, "θ is one-hot", "decoder", "policy_dropout"),
        (
            is_one_hot or not values["policy_dropout"],
            "there is no policy dropout",
            *("policy_dropout_warmup", "policy_dropout_final"),
        ),
        (values["kl_weight"] == 0, "kl_weight is 0", "kl_weight_warmup", "kl_weight_final"),
        (
            getattr(estimator, "pathwise", estimator == "pathwise"),
            "a pathwise gradient has no baseline",
            "baseline",
        ),
        (
            not has_factors and values["baseline"] == "document",
            "this policy's action has no factor for each topic",
            "baseline",
        ),
        (estimator == "exact", "the exact expectation draws no action", "baseline", "actions"),
        (not isinstance(estimator, str), "an Estimator has its own number", "actions"),
        (
            estimator != "ppo",
            "the estimator is not PPO",
            "ppo_updates",
            *["ppo_clip"] * is_built_in,
        ),
        (values["optimizer"] != "adamw", "an Optax optimiser has its own", *ADAMW),
        (
            is_built_in and "words" not in rewards,
            "the rewards lack `words`",
            *("length_exponent", "decoder"),
        ),
        (
            is_built_in and "neighbours" not in rewards,
            "the rewards lack `neighbours`",
            "neighbour_weight",
        ),
        (
            is_built_in and not values["embedding_reward"],
            "the rewards lack `embedding`",
            "embedding_weight",
        ),
        *(
            (is_built_in and name not in rewards, f"the rewards lack `{name}`", f"{name}_weight")
            for name in TOPIC_REWARDS
        ),
        (
            not any(map(is_topic_reward, rewards)),
            "no reward is on the topics' words",
            *("topic_reward_weight", "topic_reward_start", "topic_temperature", "topic_cooling"),
        ),
        (values["embedding_weight"] == 0, "embedding_weight is 0", "embedding_reward"),
    ]
    return {name: reason for holds, reason, *names in rules if holds for name in names}
