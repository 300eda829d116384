"""Messages and progress, on standard error. The library is silent unless asked."""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("rltm_jax")

LINE_SECONDS = 10.0  # between lines, where standard error is not a terminal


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
            task = bar.add_task(label, total=total, completed=done)
            yield lambda amount: bar.advance(task, amount)
    else:
        yield _Lines(label, total, done).advance


class _Lines:
    def __init__(self, label: str, total: float, done: float) -> None:
        self.label, self.total, self.done, self.done_before = label, total, done, done
        self.started, self.shown = time.monotonic(), -LINE_SECONDS
        self.lock = threading.Lock()

    def advance(self, amount: float) -> None:
        with self.lock:
            self.done += amount
            elapsed = time.monotonic() - self.started
            if amount and (elapsed - self.shown >= LINE_SECONDS or self.done >= self.total):
                self.shown = elapsed
                left = elapsed * max(self.total - self.done, 0) / (self.done - self.done_before)
                log.info(f"{self.label}: {self.done / self.total:.0%}, {duration(left)} left")
