import jax
import numpy as np

from rltm_jax.sweeps import device_check


def test_it_passes_and_fails_on_a_mismatch(rltm, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(device_check, "TIMED_EPOCHS", 4)
    speeds, found, expected = device_check.run_trials()

    def check(**changes):
        trials = speeds, found | changes, expected
        monkeypatch.setattr("rltm_jax.cli.check.run_trials", lambda: trials)
        return rltm("check")

    status, printed, _ = check()
    assert status == 0 and printed.count(": ok") == 6 and f"jax {jax.__version__}" in printed
    for what, changes in (
        ("loss", {"loss": 1.05 * found["loss"]}),
        ("kl", {"kl": np.nan * found["kl"]}),
        ("vectors", {"vectors": 1.03 * found["vectors"]}),
        ("topics", {"proportions": np.random.default_rng(0).permutation(found["proportions"])}),
        ("proportions", {"proportions": 0.99 * found["proportions"]}),
    ):
        status, printed, _ = check(**changes)
        assert status and f"{what}: MISMATCH" in printed
