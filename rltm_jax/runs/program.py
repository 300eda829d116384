"""All that is static in the training loop."""

import dataclasses
from typing import Any

import numpy as np

from rltm_jax.core.metrics import ALWAYS_RECORDED
from rltm_jax.core.spec import Spec

AXIS = "devices"
SAMPLE = 20_000  # documents that k-means reads, and on which seeds are compared; by judgement


@dataclasses.dataclass(frozen=True)
class Program:
    """Equal programs on data of one shape compile once."""

    spec: Spec
    n_documents: int
    batch_size: int
    segment_steps: int  # steps between returns to the host
    dense: bool  # whether the counts lie on the device as `NarrowCounts`
    start: str = "random"
    n_devices: int = 1
    splits_batch: bool = False  # the devices share each batch, and not the runs
    streamed: bool = False  # the host feeds each segment its documents
    npmi_every: int = 0  # steps between the host's scorings; 0 if each step scores itself
    postings: bool = False  # a step scores itself from `Postings`, and not from a table of pairs

    @property
    def steps_per_epoch(self) -> int:
        return -(-self.n_documents // self.batch_size)

    @property
    def columns(self) -> tuple[str, ...]:
        """Of the history."""
        return (
            *ALWAYS_RECORDED,
            *(x.name for x in self.spec.metrics),
            *self.spec.reward_columns,
        )

    def widen(self, history: np.ndarray) -> np.ndarray:
        """[steps, columns]. A run that was stored before format 3 recorded no rewards."""
        missing = len(self.columns) - history.shape[1]
        return np.pad(history, ((0, 0), (0, missing)), constant_values=np.nan)

    @property
    def starts_by_run(self) -> bool:
        """Whether each run's start is given data of its own."""
        return self.streamed or self.start == "graph"

    @property
    def n_shards(self) -> int:
        return self.n_devices if self.splits_batch else 1

    @property
    def shard_size(self) -> int:
        return -(-self.batch_size // self.n_shards)

    def steps_to_scoring(self, position: Any) -> Any:
        """To the next multiple of `npmi_every` in this epoch, or else to the epoch's end."""
        index = position % self.steps_per_epoch
        return (self.npmi_every - index % self.npmi_every).clip(None, self.steps_per_epoch - index)

    def segment_length(self, position: Any) -> Any:
        if not self.npmi_every:
            return self.segment_steps
        return self.steps_to_scoring(position).clip(None, self.segment_steps)


def dense_weights(spec: Spec) -> int:
    """Weights that every document is multiplied with."""
    widths = (spec.embedding_size * (spec.inputs != "bow"), *spec.hidden_layers, spec.n_topics)
    policy = len(spec.distribution.heads) * int(np.dot(widths[:-1], widths[1:]))
    linear = (spec.skip_path + ("embedding" in spec.rewards)) * spec.embedding_size
    return policy + spec.n_topics * (spec.vocab_size + linear)


def step_flops(spec: Spec, batch_size: int) -> int:
    """Roughly, for pacing and for estimates of the time left."""
    estimator = spec.estimator_part
    repeats = estimator.updates * (1 if spec.distribution.one_hot else estimator.actions)
    return 6 * batch_size * repeats * dense_weights(spec)
