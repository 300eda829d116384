import jax
import numpy as np
import pytest

from rltm_jax.cli import check


@pytest.mark.slow
def test_a_cpu_passes_without_a_network(rltm, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    status, printed, _ = rltm("check")
    assert status == 0 and printed.count(": ok") == 6, printed


def test_each_mismatch_is_named_and_fails_the_command(rltm, monkeypatch):
    expected = dict.fromkeys(("loss", "kl", "npmi", "vectors"), np.ones((2, check.COMPARED_STEPS)))
    shares = expected["proportions"] = np.eye(check.N_TOPICS)[check.planted_texts()[2]]

    def run(**changes):
        monkeypatch.setattr(check, "run_trials", lambda: (expected | changes, expected))
        return rltm("check")

    status, printed, _ = run()
    assert status == 0 and printed.count(": ok") == 6 and f"jax {jax.__version__}" in printed
    for what, changes in (
        ("loss", {"loss": 1.05 * expected["loss"]}),
        ("kl", {"kl": np.nan * expected["kl"]}),
        ("vectors", {"vectors": 1.03 * expected["vectors"]}),
        ("topics", {"proportions": np.random.default_rng(0).permutation(shares)}),
        ("proportions", {"proportions": 0.99 * shares}),
    ):
        status, printed, _ = run(**changes)
        assert status == 2 and f"{what}: MISMATCH" in printed
