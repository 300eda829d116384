#!/usr/bin/env bash
# The accelerator's tests, then its benchmark. Needs the dev and cuda (or tpu) extras; no network.
set -euo pipefail
cd "$(dirname "$0")/.."
python -m pytest -n 0 tests/runtime/test_accelerator.py
python benchmarks/accelerator.py "$@"
