"""Table 11 of Costello and Reformat (2023), trained with REINFORCE.

    rltm fit 20newsgroups.jsonl.gz --config paper --split-column split --seeds 3 --out runs/news

Add `--set estimator=pathwise` for the gradient that the authors ran. Expect NPMI near 0.38 and
diversity near 0.95 on 20 Newsgroups; docs/reproduction.md has the figures.
Every setting is declared with the paper's value, and docs/configuration.md lists them.
"""

from ml_collections import ConfigDict

from rltm_jax.config import DECLARED_VALUES


def get_config() -> ConfigDict:
    return ConfigDict(DECLARED_VALUES | {"precision": None}, type_safe=False)
