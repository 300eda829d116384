import pytest

from rltm_jax import load_config
from rltm_jax.config import configs_folder
from rltm_jax.sweeps.grid import expand

POINTS = {"initial": 1, "ablation": 32, "ablation_highlights": 7, "bntm": 96, "nytimes": 1}
POINTS |= {"ptht": 25, "clntm_search": 72, "clntm": 6, "policy_dropout": 10, "schedules": 8}
POINTS |= {"policies": 7, "hoyle": 10}


@pytest.mark.parametrize("path", sorted(configs_folder().glob("*.py")), ids=lambda path: path.stem)
def test_every_config_expands(path):
    points = expand(load_config(path.stem), {})
    assert len(points) == POINTS.get(path.stem, 1)
    if path.stem in ("initial", "ablation", "ablation_highlights", "nytimes", "ptht", "clntm"):
        assert all("npmi" in point.published for point in points)


def test_the_papers_figure_stays_only_with_its_own_cell():
    config = load_config("ptht")
    (point,) = expand(config, {"corpus": "tweets", "n_topics": 50, "estimator": "pathwise"})
    assert point.published == {"npmi": 0.39}
    assert (point.config.seed, point.config.vocab_size) == (1321150024, 5097)
    assert not any(point.published for point in expand(config, {"kl_weight": 2}))
    table_5 = [point.published["npmi"] for point in expand(load_config("ablation_highlights"), {})]
    assert table_5 == [0.3848, 0.2795, 0.3379, 0.3414, 0.1932, 0.3769, 0.2650]
