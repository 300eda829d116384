"""How well a person's answers support each topic for a document."""

from typing import Any, NamedTuple

from rltm_jax.core.interfaces import Reward


class AnsweredBatch(NamedTuple):
    """A `GraphBatch` with what the answers say of each document."""

    embeddings: Any
    counts: Any
    mask: Any
    neighbourhood: Any
    support: Any  # [documents, topics], in nats
    freedom: Any  # [documents, 1]: from 0 to 1, how far other rewards may move the document
    columns: Any = None


def answers() -> Reward:
    """It needs an `AnsweredBatch`, so it has no name in `REWARDS`."""
    return Reward(
        name="answers",
        prepare=lambda params: None,
        bind=lambda _, batch: batch.support,
        value=lambda table, _, theta: (theta * table).sum(-1),
        alone=lambda table, _: table,
    )
