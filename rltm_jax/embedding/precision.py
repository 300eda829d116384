"""The precisions that an encoder runs in."""

import functools
import re
from pathlib import Path

PRECISIONS = ("float32", "bfloat16", "float16")


def fast_precision() -> str:
    """Every GPU has float16, and only the later ones bfloat16."""
    import jax

    by_device = {"gpu": "float16", "tpu": "bfloat16"}.get(jax.default_backend())
    return by_device or ("bfloat16" if cpu_has_bfloat16() else "float32")


@functools.cache
def cpu_has_bfloat16() -> bool:
    """Emulated, it is slower than float32."""
    processor = Path("/proc/cpuinfo")
    return processor.exists() and bool(re.search(r"\b(avx512|amx)_bf16\b", processor.read_text()))
