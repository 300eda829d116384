"""The settings of a job that are neither the corpus's, nor fields of `Spec` or `Hyper`."""

from typing import Annotated, Any

from rltm_jax.core.settings import (
    AT_LEAST_ZERO,
    COUNT_OR_AUTO,
    POSITIVE,
    SWITCH,
    Rule,
    list_of,
    one_of,
    or_auto,
    whole,
)


def _blocks(grid: Any) -> Any:
    return [grid] if hasattr(grid, "items") else grid


def _is_grid(grid: Any) -> bool:
    blocks = _blocks(grid)
    return isinstance(blocks, list | tuple) and all(hasattr(block, "items") for block in blocks)


_GRID = Rule(
    _is_grid,
    "a dict of settings and their values, or a list of such dicts",
    lambda value: tuple(dict(block.items()) for block in _blocks(value)),
)
_PUBLISHED = list_of(
    Rule(lambda entry: isinstance(entry, dict) and entry.keys() == {"where", "figures"}, ""),
    "a list of dicts, each with `where` and `figures`",
)


class TrainingSettings:
    n_topics: Annotated[
        int | None,
        or_auto(whole(2)),
        "K. `fit` and `TopicModel` [choose](method.md#choosing-the-number-of-topics) it if it is "
        "`auto`; `train` and `sweep` then take 20.",
    ] = 20
    binary_counts: Annotated[bool, SWITCH, "Clips word counts to 1."] = False
    center_embeddings: Annotated[
        bool, SWITCH, "Centres the embeddings, and scales them to unit length."
    ] = False
    start: Annotated[
        str,
        one_of("random", "kmeans", "graph"),
        "A run starts at `random`, from `kmeans` on the embeddings, or from the neighbour `graph`.",
    ] = "random"
    graph_size: Annotated[
        int | None,
        or_auto(whole(2)),
        "The most documents in the neighbour graph. The neighbours reward trains on those.",
    ] = 20_000
    graph_steps: Annotated[
        int, whole(1), "The steps that `epochs=auto` allows after the start from the graph."
    ] = 70
    batch_size: Annotated[int | None, COUNT_OR_AUTO, "Documents in a step."] = 1024
    epochs: Annotated[
        int | None, or_auto(whole(0)), "Passes over the training documents. 0 gives the start."
    ] = 1000
    seed: Annotated[
        int, whole(0, 2**63 - 1), "The meta-seed, from which each run's seed is derived."
    ] = 4174224060
    seeds: Annotated[int, whole(1), "The number of runs."] = 30
    final_model: Annotated[
        str,
        one_of("best", "consensus"),
        "The `best` run by NPMI × diversity, or a last policy for several runs' `consensus`.",
    ] = "best"
    npmi_every: Annotated[
        int | None,
        COUNT_OR_AUTO,
        "Steps between NPMI scores. See [researchers.md](researchers.md#npmi-while-training).",
    ] = None


class MachineSettings:
    chunk_size: Annotated[int | None, COUNT_OR_AUTO, "Runs under one `vmap` on each device."] = None
    devices: Annotated[int | None, COUNT_OR_AUTO, "How many devices to use; auto is all."] = None
    parallel: Annotated[
        str, one_of("runs", "batch"), "What the devices divide: the `runs`, or each `batch`."
    ] = "runs"
    feed: Annotated[
        str | None,
        or_auto(one_of("whole", "blocks")),
        "The corpus goes to the device `whole`, or in `blocks`.",
    ] = None
    memory_gb: Annotated[
        float | None, or_auto(POSITIVE), "The memory to plan with: the host's, or each device's."
    ] = None
    checkpoint_seconds: Annotated[
        float,
        AT_LEAST_ZERO,
        "Time between saves, lengthened if they take over 2% of it. 0 saves at every chance.",
    ] = 5.0


class SweepSettings:
    corpus: Annotated[
        str | None,
        Rule(lambda value: value is None or isinstance(value, str), "a corpus's name"),
        "What a sweep reads from its data folder.",
    ] = "20newsgroups"
    grid: Annotated[Any, _GRID, "A dict from key to values, or a list of such dicts."] = ()
    published: Annotated[
        Any, _PUBLISHED, "The paper's figures, each with the settings `where` it applies."
    ] = ()
    diversity_words: Annotated[
        int, whole(1, 50), "Top words for the diversity in a sweep's results."
    ] = 10
    ensemble_size: Annotated[
        int,
        whole(0),
        "Takes a sweep's runs on a corpus for repeats of one model, and scores them alone and in "
        "ensembles of this many.",
    ] = 0
