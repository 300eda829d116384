"""`rltm check`."""

import os
import platform
from argparse import Namespace
from importlib.metadata import distributions

import jax

from rltm_jax import __version__
from rltm_jax.cli.printing import show
from rltm_jax.errors import InputError
from rltm_jax.progress import log
from rltm_jax.runs.devices import describe_devices, warn_of_unseen_gpu
from rltm_jax.sweeps.device_check import compare, run_trials

PACKAGES = ("jax", "libtpu", "flax", "optax", "orbax", "numpy", "tokenizers", "torch", "sentence")
VARIABLES = ("JAX_", "XLA_", "CUDA_VISIBLE")


def check(_: Namespace) -> None:
    names = {f"{x.name} {x.version}" for x in distributions() if str(x.name).startswith(PACKAGES)}
    variables = [f"{name}={x}" for name, x in os.environ.items() if name.startswith(VARIABLES)]
    show(f"rltm_jax {__version__}, Python {platform.python_version()}, {platform.platform()}")
    show(f"packages: {', '.join(sorted(names))}")
    show(f"environment: {' '.join(variables) or 'nothing set'}")
    show(f"devices: {describe_devices(jax.device_count())}")
    warn_of_unseen_gpu()
    log.info("Trying the paper's step, the encoder and the default fit, to compare with the CPU")
    speeds, found, expected = run_trials()
    findings = compare(found, expected)
    for line in speeds:
        show(line)
    for finding in findings:
        show(
            f"{finding.what}: {'ok' if finding.is_right else 'MISMATCH'}, {finding.difference:.1e} "
            f"from {finding.reference}, where {finding.tolerance:.0e} is allowed"
        )
    if not all(finding.is_right for finding in findings):
        raise InputError(
            "These devices do not give the CPU's results. Put the lines above in a bug report, "
            "and meanwhile train with JAX_PLATFORMS=cpu."
        )
