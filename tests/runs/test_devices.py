"""Several devices and processes give one device's results. All of them are CPUs."""

import json
import os
import socket
from types import SimpleNamespace

import jax
import pytest
from commands import run
from helpers import assert_same_run, finish_commands, read_csv, start_commands

from rltm_jax.cli import main
from rltm_jax.runs import compiled, devices

# Neither 11 seeds nor batches of 100 divide by 8.
SETTINGS = ["--seeds", "11", "--set", "epochs=20"]
SPLIT = ["--seeds=2", "--set", "parallel=batch", "--set", "feed=blocks", "--set", "npmi_every=3"]
SEEDS = {"runs": 11, "batch": 2}
GRID = ["--seeds", "3", "--set", "epochs=20", "--grid", "kl_weight=1,2,3"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("devices")


@pytest.fixture(scope="module")
def fit(toy_files, folder):
    return lambda name, *more: ["fit", *toy_files, *SETTINGS, "--out", str(folder / name), *more]


@pytest.fixture(scope="module")
def eight(fit, folder):
    assert run(fit("one")) == 0 and run(fit("1-to-8", "STOP")) == 130
    commands = [
        fit("runs"),
        fit("batch", *SPLIT),
        fit("8-to-1", "STOP"),
        fit("1-to-8", "--resume"),
    ]
    statuses, _, messages = finish_commands(start_commands(commands, 8))
    assert statuses == [0, 0, 130, 0], messages
    return messages


@pytest.mark.parametrize(("name", "n_seeds"), SEEDS.items())
def test_eight_devices_give_one_devices_results(name, n_seeds, eight, folder):
    assert_same_run(folder / name, folder / "one", n_seeds)
    assert json.loads((folder / name / "summary.json").read_text())["device"] == "8 × cpu"
    assert "Using 8 × cpu, with" in eight and "8 × cpu, which share each batch" in eight


def test_a_checkpoint_resumes_on_another_number_of_devices(eight, fit, folder):
    assert main(fit("8-to-1", "--resume")) == 0
    for name in ("8-to-1", "1-to-8"):
        assert json.loads((folder / name / "summary.json").read_text())["timing"]["resumed_steps"]
        assert_same_run(folder / name, folder / "one", 11)


@pytest.mark.slow
def test_two_processes_give_one_devices_results_and_only_the_first_writes(
    eight, toy_files, folder, tmp_path
):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    fit, sweep = ["fit", *toy_files, *SETTINGS], ["sweep", "--input", *toy_files, *GRID]
    children = []
    for number in (0, 1):
        commands = [
            [*fit, "--out", "runs", "--distributed", f"{address},2,{number}", "STOP"],
            [*fit, "--out", "runs", "--resume"],
            [*fit, "--out", "runs"],  # the first process's refusal must reach the second
            [*fit, "--out", "batch", *SPLIT],
            [*sweep, "--out", "sweep"],
        ]
        (tmp_path / str(number)).mkdir()
        children.append(start_commands(commands, 2, tmp_path / str(number)))
    try:
        for statuses, _, messages in map(finish_commands, children):
            assert statuses == [130, 0, 2, 0, 0], messages
            assert "4 × cpu in 2 processes" in messages and "Resuming after" in messages
    finally:
        for child in children:
            child.kill()
    assert not list((tmp_path / "1").iterdir())
    for name, n_seeds in SEEDS.items():
        assert_same_run(tmp_path / "0" / name, folder / "one", n_seeds)
    assert main([*sweep, "--out", str(tmp_path / "sweep")]) == 0
    found, expected = (
        [float(row["loss"]) for row in read_csv(place / "sweep" / "results.csv")]
        for place in (tmp_path / "0", tmp_path)
    )
    assert len(found) == 9 and found == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--set", "devices=999"], "devices=999, but JAX sees"),
        (["--distributed", "127.0.0.1:1,2,2"], "I below N"),
        (["--config", "prodlda", "--set", "parallel=batch"], "parallel=runs"),
    ],
)
def test_wrong_settings_are_refused(flags, cause, fit, rltm):
    status, _, message = rltm(*fit("refused", *flags))
    assert status == 2 and cause in message


def test_bfloat16_is_the_default_only_where_the_hardware_has_it():
    kinds = [("tpu", ""), ("gpu", "9.0"), ("gpu", "12.0"), ("gpu", "7.5"), ("gpu", "gfx90a")]
    found = [SimpleNamespace(platform=a, compute_capability=b) for a, b in kinds]
    found = [devices.native_precision(x) for x in (*found, jax.devices("cpu")[0])]
    assert found == ["bfloat16"] * 3 + ["float32"] * 3


@pytest.mark.parametrize("listed", ["GPU 0: NVIDIA T4 (UUID: x)", "No devices were found"])
def test_a_gpu_that_jax_cannot_see_gets_a_warning(listed, tmp_path, monkeypatch, caplog):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listed}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    config = SimpleNamespace(values={"jax_platforms": None})
    monkeypatch.setattr(
        devices, "jax", SimpleNamespace(default_backend=lambda: "cpu", config=config)
    )
    devices.warn_of_unseen_gpu.__wrapped__()
    assert ("cannot see GPU 0: NVIDIA T4, so" in caplog.text) == ("T4" in listed)


@pytest.mark.parametrize("is_distributed", [False, True])
def test_several_processes_keep_no_compiled_programs(is_distributed, tmp_path, monkeypatch):
    values = {"jax_compilation_cache_dir": None}
    config = SimpleNamespace(values=values, update=values.__setitem__)
    distributed = SimpleNamespace(is_initialized=lambda: is_distributed)
    monkeypatch.setattr(compiled, "jax", SimpleNamespace(config=config, distributed=distributed))
    monkeypatch.setenv("RLTM_CACHE", str(tmp_path))
    compiled.use_compilation_cache()
    assert (values["jax_compilation_cache_dir"] is None) == is_distributed


@pytest.mark.slow
def test_the_other_policies_and_estimators_are_sharded_and_resumed(toy_files, tmp_path):
    """Each goes on, with its batches split over two devices, from one device's checkpoint."""
    cases = {"dirichlet": "rloo", "categorical": "ppo"}
    fit = ["fit", *toy_files, "--config", "paper", "--seeds", "2", "--set", "epochs=20"]
    commands = []
    for policy, estimator in cases.items():
        own = [*fit, "--set", f"policy={policy}", "--set", f"estimator={estimator}", "--out"]
        one = ["--set", "devices=1", "--set", "chunk_size=2"]
        commands += [
            [*own, tmp_path / policy, *one],
            [*own, tmp_path / estimator, *one, "STOP"],
            [*own, tmp_path / estimator, "--set", "parallel=batch", "--resume"],
        ]
    statuses, _, messages = finish_commands(start_commands(commands, 2))
    assert statuses == [0, 130, 0] * 2 and messages.count("Resuming after") == 2, messages
    for policy, estimator in cases.items():
        assert_same_run(tmp_path / estimator, tmp_path / policy, 2)
