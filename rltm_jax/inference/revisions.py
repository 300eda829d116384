"""A read-out that edits and updates have revised. It needs only the original's scores."""

import dataclasses
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, sparse, special

from rltm_jax.embedding.scaling import unit_rows
from rltm_jax.inference.policy_scorer import PolicyReadout
from rltm_jax.inference.reward_scorer import Readout, tempered

ITERATIONS = 60


class Revision(NamedTuple):
    """A topic scores as its best parent does, less what its gate trails the best of its family by.

    So a family takes just the documents that its parents had, and no other topic loses any.
    """

    parents: np.ndarray  # [topics, former topics] of bool
    families: np.ndarray  # [topics]
    gates: np.ndarray  # [topics, width + 1], linear in the embedding; the last column is a bias

    def inherited(self, scores: np.ndarray) -> np.ndarray:
        return np.stack([scores[:, some].max(1) for some in self.parents], axis=1)

    def applied(self, scores: np.ndarray, embeddings: np.ndarray | None) -> np.ndarray:
        scores = self.inherited(scores)
        for family in np.flatnonzero(np.bincount(self.families) > 1):
            kin = self.families == family
            values = gate_values(self.gates[kin].astype(np.float64), embeddings)
            scores[:, kin] += values - values.max(1, keepdims=True)
        return scores


def gate_values(gates: np.ndarray, embeddings: Any) -> np.ndarray:
    return unit_rows(np.asarray(embeddings, gates.dtype)) @ gates[:, :-1].T + gates[:, -1]


def fit_gates(
    points: np.ndarray, targets: np.ndarray, weights: np.ndarray, offsets: Any, ridge: Any
) -> np.ndarray:
    """Multinomial logistic regression on unit points, with `offsets` added to the logits."""
    inputs = np.c_[points, np.full(len(points), 1)].astype(np.float32)
    shape, weighted = (targets.shape[1], inputs.shape[1]), np.float32(weights[:, None] * targets)
    offsets, totals = np.float32(offsets), weighted.sum(1, keepdims=True)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        gates = flat.reshape(shape).astype(np.float32)
        log_shares = special.log_softmax(inputs @ gates.T + offsets, axis=1)
        gradient = (totals * np.exp(log_shares) - weighted).T @ inputs + ridge * gates
        value = (ridge * gates**2).sum() / 2 - (weighted * log_shares).sum(dtype=np.float64)
        return float(value), gradient.ravel().astype(np.float64)

    options = {"maxiter": ITERATIONS}
    found = optimize.minimize(
        loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    return found.x.reshape(shape).astype(np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class RevisedReadout:
    original: Readout | PolicyReadout
    revisions: tuple[Revision, ...]
    vectors: np.ndarray | None  # [topics, width]: the direction of each topic's documents

    def scores(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        scores = self.original.scores(first_words(counts, self.original.n_words), embeddings)
        for revision in self.revisions:
            scores = revision.applied(scores, embeddings)
        return scores

    def proportions(self, counts: sparse.csr_array, embeddings: np.ndarray | None) -> np.ndarray:
        return tempered(self.scores(counts, embeddings))


AnyReadout = Readout | PolicyReadout | RevisedReadout


def first_words(counts: sparse.csr_array, n_words: int) -> sparse.csr_array:
    """An update adds words at the end of the vocabulary, which the fit's own parts cannot read."""
    return counts if counts.shape[1] == n_words else counts[:, :n_words]


def original_of(readout: AnyReadout) -> Readout | PolicyReadout:
    return readout.original if isinstance(readout, RevisedReadout) else readout


def revised(readout: AnyReadout, revision: Revision, vectors: np.ndarray | None) -> RevisedReadout:
    """Updates that add no topic are folded into the one before, so the model does not grow."""
    earlier = readout.revisions if isinstance(readout, RevisedReadout) else ()
    keeps_topics = np.array_equal(revision.parents, np.eye(len(revision.parents)))
    if keeps_topics and earlier and not (earlier[-1].families.any() or revision.families.any()):
        *kept, last = earlier
        earlier, revision = tuple(kept), last._replace(gates=last.gates + revision.gates)
    return RevisedReadout(original_of(readout), (*earlier, revision), vectors)


def stored_readout(readout: AnyReadout) -> tuple[dict[str, Any], dict[str, float]]:
    """Its arrays, of which some may be None, and its scalars."""
    fields = dict(vars(original_of(readout)))
    scalars = {name: fields.pop(name) for name, x in list(fields.items()) if np.isscalar(x)}
    if isinstance(readout, RevisedReadout):
        fields["revised-vectors"] = readout.vectors
        for number, revision in enumerate(readout.revisions):
            fields |= {f"revision-{number}-{name}": x for name, x in revision._asdict().items()}
    return fields, scalars


def readout_from(arrays: Mapping[str, np.ndarray], scalars: dict[str, float]) -> AnyReadout:
    kind: Any = Readout if "log_probs" in arrays else PolicyReadout
    original = kind(**{x.name: arrays.get(x.name) for x in dataclasses.fields(kind)} | scalars)
    numbers = itertools.takewhile(lambda n: f"revision-{n}-gates" in arrays, itertools.count())
    steps = [Revision(*(arrays[f"revision-{n}-{x}"] for x in Revision._fields)) for n in numbers]
    return RevisedReadout(original, (*steps,), arrays.get("revised-vectors")) if steps else original
