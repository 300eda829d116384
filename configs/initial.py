"""The initial experiments: Figures 2 to 4, and Table 8.

    rltm sweep --config initial --data-dir DIR --out runs/initial

30 runs of 12,000 steps. The figures are plots/20newsgroups-curves.png, and Table 8 is topics.md.
Expect NPMI near 0.38 and diversity near 0.95.
"""

from ml_collections import ConfigDict

from rltm_jax import load_config


def get_config() -> ConfigDict:
    figures = {"npmi": 0.3848, "diversity": 0.9530}
    return load_config("paper", published=[{"where": {}, "figures": figures}])
