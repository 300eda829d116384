"""`--distributed`."""

import re

import jax

from rltm_jax.errors import InputError


def join_processes(place: str | None) -> None:
    """Before any array exists. `place` is HOST:PORT,N,I, or empty to ask the environment."""
    if place is None:
        return
    found = re.fullmatch(r"(.+:\d+),(\d+),(\d+)", place)
    if place and not (found and int(found[3]) < int(found[2])):
        raise InputError(
            f"--distributed {place!r} is not HOST:PORT,N,I with I below N. Give the first "
            "process's address, the number of processes, and this one's number from 0."
        )
    try:
        if found is None:
            jax.distributed.initialize()
        else:
            # By default the coordinator would listen on every interface.
            bind = found[1] if found[1].startswith(("localhost:", "127.")) else None
            numbers = int(found[2]), int(found[3])
            jax.distributed.initialize(found[1], *numbers, coordinator_bind_address=bind)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"The other processes cannot be found ({str(error).splitlines()[0]}). "
            "Outside a TPU pod, Slurm or MPI, give --distributed HOST:PORT,N,I."
        ) from error
