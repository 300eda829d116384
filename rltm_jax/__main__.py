"""`rltm` as a process of its own, which may tune the interpreter. `cli.main` leaves it alone."""

import gc
import sys

from rltm_jax.cli import main

YOUNG_OBJECTS = 200_000  # between collections; importing JAX and PyTorch makes millions


def run() -> int:
    gc.set_threshold(YOUNG_OBJECTS)
    try:
        return main()
    finally:
        gc.freeze()  # or the interpreter would spend seconds collecting on its way out


if __name__ == "__main__":
    sys.exit(run())
