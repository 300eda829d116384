"""All that is static in the training loop."""

import dataclasses
from typing import TypeVar

import numpy as np
from jax import Array

from rltm_jax.core.metrics import ALWAYS_RECORDED
from rltm_jax.core.spec import Spec

AXIS = "devices"

Steps = TypeVar("Steps", Array, np.ndarray)


@dataclasses.dataclass(frozen=True)
class Program:
    """Equal programs on data of one shape compile once."""

    spec: Spec
    n_documents: int
    batch_size: int
    segment_steps: int  # steps between returns to the host
    dense: bool  # whether the counts lie on the device as `NarrowCounts`
    starts_from_clusters: bool = False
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
        metrics = [metric.name for metric in self.spec.metrics]
        return (*ALWAYS_RECORDED, *metrics, *self.spec.reward_columns)

    @property
    def n_shards(self) -> int:
        return self.n_devices if self.splits_batch else 1

    @property
    def shard_size(self) -> int:
        return -(-self.batch_size // self.n_shards)

    def steps_to_scoring(self, position: Steps) -> Steps:
        """To the next multiple of `npmi_every` in this epoch, or else to the epoch's end."""
        index = position % self.steps_per_epoch
        return (self.npmi_every - index % self.npmi_every).clip(None, self.steps_per_epoch - index)

    def segment_end(self, position: Steps) -> Steps:
        if not self.npmi_every:
            return position + self.segment_steps
        return position + self.steps_to_scoring(position).clip(None, self.segment_steps)


def dense_weights(spec: Spec) -> int:
    """Weights that every document is multiplied with."""
    inputs = 0 if spec.inputs == "bow" else spec.embedding_size
    widths = (inputs, *spec.hidden_layers, spec.n_topics)
    policy = len(spec.distribution.heads) * int(np.dot(widths[:-1], widths[1:]))
    n_linear_maps = spec.skip_path + ("embedding" in spec.rewards)
    return policy + spec.n_topics * (spec.vocab_size + n_linear_maps * spec.embedding_size)


def step_flops(spec: Spec, batch_size: int) -> int:
    """Roughly, for pacing and for estimates of the time left."""
    estimator = spec.estimator_part
    repeats = estimator.updates * (1 if spec.distribution.one_hot else estimator.actions)
    return 6 * batch_size * repeats * dense_weights(spec)
