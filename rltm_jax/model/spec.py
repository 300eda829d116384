"""A model's settings, split into what is compiled in and what is traced."""

import dataclasses
from typing import Literal, NamedTuple, get_args, get_origin

from jax.typing import ArrayLike

from rltm_jax.errors import InputError


@dataclasses.dataclass(frozen=True, kw_only=True)
class Spec:
    """Shapes and switches. Hashable: pass it to `jax.jit` as a static argument.

    The defaults are the paper's Table 11 with REINFORCE. docs/configuration.md has each field.
    """

    n_topics: int
    vocab_size: int
    embedding_size: int = 384
    hidden_sizes: tuple[int, ...] = (128, 128)
    inputs: Literal["embedding", "bow", "both"] = "embedding"
    rl_policy: bool = True
    theta_softmax: bool = False
    learn_mean: bool = True
    skip_path: bool = False
    activation: Literal["gelu", "softplus"] = "gelu"
    normalization: Literal["layer", "batch"] = "layer"
    initializer: Literal["normal", "xavier"] = "normal"
    trainable_prior: bool = True
    decoder: Literal["product", "mixture"] = "product"
    embedding_reward: bool = False
    estimator: Literal["reinforce", "pathwise"] = "reinforce"
    baseline: Literal["none", "document", "topic"] = "topic"
    precision: Literal["float32", "bfloat16"] = "float32"
    micro_batch_size: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "hidden_sizes", tuple(self.hidden_sizes))
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise InputError(
                    f"{name} cannot be {getattr(self, name)!r}. Choose from: {', '.join(choices)}."
                )
        if self.normalization == "batch" and self.estimator == "reinforce":
            raise InputError(
                "Under normalization=batch a document's reward depends on the other documents' "
                "actions, which biases REINFORCE. Set estimator=pathwise or normalization=layer."
            )
        if self.normalization == "batch" and self.micro_batch_size is not None:
            raise InputError("normalization=batch needs whole batches. Unset micro_batch_size.")
        if not self.rl_policy and not self.learn_mean:
            raise InputError("With rl_policy=false the mean carries θ. Set learn_mean=true.")
        if self.decoder == "mixture" and not (self.rl_policy or self.theta_softmax):
            raise InputError("decoder=mixture needs positive weights. Set theta_softmax=true.")

    @property
    def reads_embeddings(self) -> bool:
        return self.inputs != "bow" or self.embedding_reward or self.skip_path


CHOICES: dict[str, tuple[str, ...]] = {
    field.name: get_args(field.type)
    for field in dataclasses.fields(Spec)
    if get_origin(field.type) is Literal
}


class Hyper(NamedTuple):
    """Rates and weights. A pytree of scalars: `vmap` over it to run a grid in one compilation.

    A scheduled value rises from zero over the first `*_warmup` share of `total_steps`, then
    follows a cosine to `*_final` times itself. The defaults are the paper's: all constant.
    """

    kl_weight: ArrayLike = 5.0
    embedding_weight: ArrayLike = 0.0
    entropy_weight: ArrayLike = 0.0
    inference_dropout: ArrayLike = 0.2
    policy_dropout: ArrayLike = 0.0
    learning_rate: ArrayLike = 3e-4
    beta_rate_factor: ArrayLike = 1.0
    adam_b1: ArrayLike = 0.9
    adam_b2: ArrayLike = 0.999
    weight_decay: ArrayLike = 0.01
    clip_norm: ArrayLike = 1.0
    learning_rate_warmup: ArrayLike = 0.0
    learning_rate_final: ArrayLike = 1.0
    kl_weight_warmup: ArrayLike = 0.0
    kl_weight_final: ArrayLike = 1.0
    policy_dropout_warmup: ArrayLike = 0.0
    policy_dropout_final: ArrayLike = 1.0
    total_steps: ArrayLike = 12_000.0
    patience: ArrayLike = 0.0  # epochs without a better NPMI after which `train` stops; 0 is never
