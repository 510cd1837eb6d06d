"""Measures time and memory."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import TypeVar

from doorward.bus.errors import Problem
from doorward.shared.samples import Refusal

Input = TypeVar("Input")


def cpu_ms(work: Callable[[Input], object], given: Input) -> float:
    began = time.process_time()
    work(given)
    return (time.process_time() - began) * 1000


def wall_s(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def in_turns(works: Sequence[Callable[[Input], object]], inputs: Iterable[Input]) -> list[float]:
    """Each work's median CPU milliseconds. Taking turns, they meet the same load and the same cold caches.

    The first input only warms them up, and one that any of them refuses counts for none.
    """
    rounds = []
    for given in inputs:
        with suppress(Refusal):
            rounds.append([cpu_ms(work, given) for work in works])
    if len(rounds) < 2:
        raise Problem("too few of the samples could be used")
    return [median(column) for column in zip(*rounds[1:], strict=True)]


def peak_mb(pid: int) -> float:
    """The most that a process has had resident. Linux keeps this mark, but psutil does not read it."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
