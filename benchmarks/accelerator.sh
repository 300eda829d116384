#!/usr/bin/env bash
# The accelerator's check and tests, then its benchmark, even if they fail.
# It needs the runtime packages and pytest, and no network.
set -uo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"
status=0
python -m rltm_jax check || status=1
python -m pytest -o addopts=-ra tests/runs/test_accelerator.py || status=1
python benchmarks/accelerator.py "$@" || status=1
exit $status
