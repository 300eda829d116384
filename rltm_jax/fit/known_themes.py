"""The themes that a user names: which of them a corpus has, and where they lie."""

import dataclasses
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array
from ml_collections import ConfigDict
from scipy import sparse

from rltm_jax.clustering.graph import Graph
from rltm_jax.clustering.neighbours import multiply_rows
from rltm_jax.config import make_spec
from rltm_jax.core.batch import Batch
from rltm_jax.core.fast.products import exact_product
from rltm_jax.core.interfaces import Reward
from rltm_jax.embedding.vectors import OwnEncoder, embed
from rltm_jax.errors import InputError, option
from rltm_jax.fit.inputs import Inputs
from rltm_jax.fit.plan import Plan
from rltm_jax.inference.overview import Theme
from rltm_jax.progress import log
from rltm_jax.text.weighting import unit_rows
from rltm_jax.text.words import count_words

NEAREST = 10  # texts that stand for a theme's centre
PROBES = 500  # texts whose neighbours show how near texts usually lie
# Both scale with how near the corpus's texts lie to each other: a factor, and two bounds. They
# were tuned on Banking77 and CLINC150.
PRESENT = 0.55, 0.35, 0.46  # the cosine of a description to its nearest neighbourhoods
REACH = 0.8, 0.3, 0.65  # of a theme, as a part of the cosine at its centre
WEIGHT = 4.0  # about what disagreeing with all neighbours costs
STEEPNESS = 4.0  # of the step from price to prize at a theme's border; by judgement


def themes_reward(gauges: np.ndarray, n_topics: int) -> Reward:
    """A prize for giving a theme's topic, one of the first, to the texts about it.

    `gauges` is [themes, embedding_size]. Its product with the mean embedding around a document is
    above 1 where the document is about that theme.
    """

    def bind(_: None, batch: Batch) -> Array:
        excess = exact_product(batch.neighbourhood, jnp.asarray(gauges.T)) - 1
        return jnp.pad(jnp.tanh(STEEPNESS * excess), ((0, 0), (0, n_topics - len(gauges))))

    return Reward(
        name="themes",
        weight=WEIGHT,
        prepare=lambda params: None,
        bind=bind,
        value=lambda table, _, theta: (theta * table).sum(-1),
        alone=lambda table, _: table,
        reads_embeddings=True,
    )


def check_themes(config: ConfigDict, themes: Mapping[str, str] | None) -> None:
    if not themes:
        return
    spec = make_spec(config, vocab_size=2, n_topics=2)
    is_default = spec.assigns_by_policy and spec.reads_neighbours and config.start == "graph"
    if not is_default or not config.center_embeddings:
        raise InputError(
            "Themes need the default config's policy, rewards and start. Fit with that config, or "
            f"leave {option('themes')} out."
        )
    if config.n_topics is not None and config.n_topics < len(themes):
        raise InputError(
            f"There are {len(themes)} themes, and only {config.n_topics} topics. Ask for more "
            f"with {option('n_topics')}, so that some are left for what no theme covers."
        )


def seed_themes(plan: Plan, inputs: Inputs, themes: Mapping[str, str]) -> tuple[Plan, list[Theme]]:
    """The plan with the themes' reward. An absent theme leaves its topic to be found freely."""
    points = inputs.graph_documents.embeddings
    around = inputs.neighbourhood
    n_nearest = int(np.clip(len(points) // (4 * plan.config.n_topics), 1, NEAREST))

    def ascending(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return np.sort(multiply_rows(vectors, directions).T)

    probes = points[:: 1 + len(points) // PROBES]
    usual = float(np.median(ascending(points, probes)[:, -n_nearest - 1 : -1].mean(1)))
    texts = [f"{name}: {text}" if text else name for name, text in themes.items()]
    if encoder := plan.corpus.own_encoder or plan.corpus.encoder or plan.config.encoder:
        directions = inputs.scaled.scaling.embeddings(_embed(texts, plan, encoder))
        nearness = ascending(unit_rows(around), directions)[:, -n_nearest:].mean(1)
        is_present = nearness >= np.clip(PRESENT[0] * usual, *PRESENT[1:])
    else:
        directions, is_present = _by_words(texts, plan, inputs.graph, points)

    peaks = ascending(around, directions)[:, -n_nearest:].mean(1)
    reach = np.clip(REACH[0] * usual, *REACH[1:]) * peaks
    gauges = directions / np.maximum(reach, 1e-6)[:, None]
    closeness = np.where(is_present, multiply_rows(around, gauges), 0)
    anchors = np.where(closeness.max(1) > 1, closeness.argmax(1), -1)
    is_present &= np.isin(np.arange(len(texts)), anchors)  # another theme may have taken them all
    listed: list[Theme] = []
    for (name, text), present in zip(themes.items(), is_present.tolist(), strict=True):
        listed.append({"name": name, "description": text, "absent": not present})
        if not present:
            log.warning(
                f"The theme {name!r} is absent from the texts, and gets no topic. If you know that "
                "it is there, describe it in words that its texts would use."
            )
    if not is_present.any():
        return plan, listed
    spec = plan.program.spec
    reward = themes_reward(gauges[is_present].astype(np.float32), spec.n_topics)
    spec = dataclasses.replace(spec, rewards=(*spec.rewards, reward))
    anchors = np.where(anchors < 0, -1, is_present.cumsum()[anchors] - 1)
    return plan._replace(
        program=dataclasses.replace(plan.program, spec=spec), anchors=anchors
    ), listed


def _embed(texts: list[str], plan: Plan, encoder: str | OwnEncoder) -> np.ndarray:
    vectors = embed(texts, encoder, plan.corpus.encoding)[0]
    width = plan.program.spec.embedding_size
    if vectors.shape[1] != width:
        raise InputError(
            f"The encoder's vectors are {vectors.shape[1]} wide, and the embeddings {width}. Name "
            f"the embeddings' own encoder with {option('encoder')}."
        )
    return vectors


def _by_words(
    texts: list[str], plan: Plan, graph: Graph, points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The direction of the documents that use a theme's words, and whether it has half of them."""
    log.warning(
        "The embeddings' encoder is not known, so themes are found by their words alone. Name it "
        f"with {option('encoder')} to find them by meaning."
    )
    known, _ = count_words(texts, plan.corpus.preprocessing, plan.corpus.vocabulary)
    every, _ = count_words(texts, plan.corpus.preprocessing)
    rarity = np.log1p(len(points) / np.maximum(graph.present.sum(0), 1))
    matches = (known.sign() @ sparse.diags_array(rarity) @ graph.present.T).toarray()
    directions = unit_rows(unit_rows(matches) ** 4 @ points)
    return directions, (2 * known.sign().sum(1) >= every.sign().sum(1)) & matches.any(1)
