"""Several processes under `jax.distributed`. All train, and only the first touches the disk.

Every process must make these calls in the same order. With one process they add nothing.
"""

import io
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils

from rltm_jax.disk.json_files import plain
from rltm_jax.errors import InputError

Arrays = dict[str, np.ndarray]


def is_first() -> bool:
    return jax.process_index() == 0


def _share(data: bytes) -> bytes:
    """The first process's bytes. Padding to a power of two keeps compilations few."""
    size = int(multihost_utils.broadcast_one_to_all(np.int32(len(data))))
    padded = np.frombuffer(data.ljust(max(1 << size.bit_length(), 1024)), np.int32)
    return multihost_utils.broadcast_one_to_all(padded).tobytes()[:size]


def on_first(action: Callable[[], Any]) -> Any:
    """Runs it in the first process, and gives the others its result as JSON, or its error."""
    if jax.process_count() == 1:
        return action()
    if not is_first():
        answer = json.loads(_share(b""))
        if "error" in answer:
            raise InputError(f"The first process stopped: {answer['error']}")
        return answer["result"]
    try:
        result = action()
    except Exception as error:  # or the others would wait for ever
        _share(json.dumps({"error": str(error)}).encode())
        raise
    _share(json.dumps({"result": plain(result)}).encode())
    return result


def arrays_from_first(read: Callable[[], dict[str, Any]]) -> Arrays:
    if jax.process_count() == 1:
        return read()
    file = io.BytesIO()
    on_first(lambda: np.savez(file, **read()))
    return dict(np.load(io.BytesIO(_share(file.getvalue())), allow_pickle=False))


@contextmanager
def enter_on_first(context: AbstractContextManager[None]) -> Iterator[None]:
    with ExitStack() as stack:
        on_first(lambda: stack.enter_context(context))
        yield
