"""Messages and progress, on standard error. The library is silent unless asked."""

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("rltm_jax")

BAR = "{l_bar}{bar}| {elapsed}, {remaining} left"
LOG_LINE = "{desc}: {percentage:.0f}%, {remaining} left"  # where standard error is a file
LOG_LINE_SECONDS = 15.0


@contextmanager
def showing(handler: logging.Handler | bool, level: int = logging.INFO) -> Iterator[None]:
    """Sends the log to a handler meanwhile. True is standard error, and False changes nothing."""
    if handler is False:
        yield
        return
    handler = logging.StreamHandler() if handler is True else handler
    former_level, former_propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(former_level)
        log.propagate = former_propagate


@contextmanager
def progress(label: str, total: float, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Yields a function that adds to the work done. Shown when the log's level admits INFO."""
    if not log.isEnabledFor(logging.INFO) or done >= total:
        yield lambda _: None
        return
    from tqdm.auto import tqdm

    layout: dict = {"bar_format": BAR}
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        layout = {"bar_format": LOG_LINE, "mininterval": LOG_LINE_SECONDS, "file": _LogLines()}
    with tqdm(desc=label, total=total, initial=done, **layout) as bar:
        yield bar.update


class _LogLines(io.TextIOBase):
    """A bar's carriage returns would make one long line of a log file."""

    def write(self, text: str) -> int:
        if line := text.strip():
            log.info(line)
        return len(text)
