import contextlib
import gc
import json
import os
from pathlib import Path

import jax
import numpy as np
import pytest
from helpers import SMALL, encode, planted
from threadpoolctl import threadpool_limits

from rltm_jax.__main__ import YOUNG_OBJECTS
from rltm_jax.cli import main

# Nearly all of the tests' time is compiling, of programs that then run for an instant.
QUICK_COMPILING = (
    "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true "
    "--xla_cpu_parallel_codegen_split_count=1"
)
if jax.__version_info__ < (0, 11):  # its older code generator is twice as quick; 0.12 has none
    QUICK_COMPILING += " --xla_cpu_use_fusion_emitters=false"
os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {QUICK_COMPILING}"
# Noting where each operation came from is slow under pytest's deep stacks. Subprocesses read these.
os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"] = "0"
jax.config.update("jax_traceback_in_locations_limit", 0)
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each core has a worker, and idle threads would spin
threadpool_limits(1)
gc.set_threshold(YOUNG_OBJECTS)
pytest_plugins = ["months", "tiny_encoder"]

with contextlib.suppress(ImportError):  # an accelerator's own tests need nothing but pytest
    from hypothesis import settings

    settings.register_profile(
        "seeded", derandomize=True, deadline=None, max_examples=60, database=None
    )
    settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest file goes first, so that no worker is left alone with it at the end."""
    items.sort(key=lambda item: item.path.name != "test_docs.py")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """One for the whole run, so that its workers share their compiled programs."""
    folder = tmp_path_factory.getbasetemp()
    os.environ["RLTM_CACHE"] = str(
        (folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "cache"
    )
    from rltm_jax.runs.compiled import QUICK, use_compilation_cache

    del QUICK["xla_backend_optimization_level"]  # the flags above have a quicker one
    use_compilation_cache()


@pytest.fixture(scope="session", autouse=True)
def optimised_encoder():
    """It is the one program that runs for longer than it compiles."""
    from rltm_jax.embedding import flax_encoder

    plain, options = flax_encoder.encode_rows.__wrapped__, {"xla_backend_optimization_level": 2}
    flax_encoder.encode_rows = jax.jit(plain, static_argnums=(0, 1), compiler_options=options)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real corpora in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def toy():
    return planted()


@pytest.fixture(scope="session")
def toy_files(toy, tmp_path_factory):
    """The planted corpus on disk, and the flags that fit it."""
    folder = tmp_path_factory.mktemp("toy")
    with (folder / "toy.jsonl").open("w") as file:
        for row, (text, label) in enumerate(zip(toy.texts, toy.labels.tolist(), strict=True)):
            split = "test" if row % 5 == 0 else "train"
            print(json.dumps({"text": text, "label": label, "split": split}), file=file)
    np.save(folder / "toy.npy", toy.embeddings)
    flags = [folder / "toy.jsonl", "--embeddings", folder / "toy.npy", "--split-column", "split"]
    for name, value in SMALL.items():
        flags += ["--set", f"{name}={value}"]
    return list(map(str, flags))


@pytest.fixture(scope="session")
def toy_run(toy_files, tmp_path_factory):
    """The default's finished folder for the planted corpus. Copy it before changing it."""
    out = tmp_path_factory.mktemp("toy_run") / "run"
    assert main(["fit", *toy_files, "--seeds", "2", "--out", str(out), "--quiet"]) == 0
    return out


@pytest.fixture(scope="session")
def toy_model(toy):
    """The default, fitted with the stand-in encoder. Copy it before changing it."""
    from rltm_jax import TopicModel

    return TopicModel(seeds=2, encoder=encode, settings=SMALL).fit(toy.texts)


@pytest.fixture
def compilations():
    """The names of the programs that XLA compiles, on any thread."""
    names = []

    def listen(event, _, fun_name="", **__):
        if event.endswith("backend_compile_duration"):
            names.append(fun_name)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def rltm(capsys):
    """Runs the command in this process, and returns its status, output and errors."""

    def run(*arguments):
        capsys.readouterr()
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run
