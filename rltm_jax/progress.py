"""Messages and progress, on standard error. The library is silent unless asked."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("rltm_jax")

FIRST_LINE_SECONDS, LINE_SECONDS = 2.0, 15.0  # where standard error is not a terminal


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


def duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


@contextmanager
def progress(label: str, total: float, done: float = 0) -> Iterator[Callable[[float], None]]:
    """Yields a function that adds to the work done. Shown when the log's level admits INFO."""
    if not log.isEnabledFor(logging.INFO) or done >= total:
        yield lambda _: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), speed_estimate_period=600) as bar:
            task = bar.add_task(label, total=total, completed=int(done))
            yield lambda amount: bar.advance(task, amount)
    else:
        yield _Lines(label, total, done).advance


class _Lines:
    """The pace is measured from the first work done, since compiling comes before that."""

    def __init__(self, label: str, total: float, done: float) -> None:
        self.label, self.total, self.done = label, total, done
        self.first: tuple[float, float] | None = None
        self.show_at = 0.0

    def advance(self, amount: float) -> None:
        now = time.monotonic()
        self.done += amount
        if self.first is None:
            self.first, self.show_at = (now, self.done), now + FIRST_LINE_SECONDS
        if amount and (now >= self.show_at or self.done >= self.total):
            self.show_at = now + LINE_SECONDS
            pace = (now - self.first[0]) / (self.done - self.first[1] or 1)
            left = duration(pace * max(self.total - self.done, 0))
            log.info(f"{self.label}: {self.done / self.total:.0%}, {left} left")
