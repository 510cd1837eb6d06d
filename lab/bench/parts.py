"""The benchmarks by name, and what they all run under."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from threadpoolctl import threadpool_limits

from doorward.bus.errors import Problem
from doorward.lab.bench import (
    administration,
    algorithms,
    api,
    cards,
    commands,
    console,
    door,
    evaluation,
    offline,
    offline_memory,
    photos,
    services,
    touch,
    usb_reader,
)
from doorward.lab.bench.figures import Figure
from doorward.lab.bench.inputs import Inputs

Part = Callable[[Inputs], Iterator[Figure]]


def choose(names: Sequence[str], command_names: Sequence[str]) -> dict[str, Part]:
    """Gives the named benchmarks, or all of them if none is named."""
    parts: dict[str, Part] = {
        "fingerprint": algorithms.fingerprint,
        "shortlist": algorithms.shortlist,
        "face": algorithms.face,
        "heart": algorithms.heart,
        "vein": algorithms.vein,
        "touch": touch.touch,
        "usb-reader": usb_reader.usb_reader,
        "door": door.door,
        "large-door": door.large_door,
        "cards": cards.cards,
        "administration": administration.administration,
        "offline": offline.offline,
        "photos": photos.photos,
        "restart": services.restart,
        "idle": services.idle,
        "offline-memory": offline_memory.offline_memory,
        "start-up": partial(commands.start_up, command_names),
        "commands": commands.commands,
        "lab": evaluation.lab,
        "console": console.console,
        "api": api.api,
    }
    if unknown := [name for name in names if name not in parts]:
        raise Problem(f"no benchmark {unknown[0]!r}; choose from {', '.join(parts)}")
    return {name: parts[name] for name in names} or parts


@contextmanager
def on_one_thread(data: Path | None, *, quick: bool) -> Iterator[Inputs]:
    cv2.setNumThreads(1)
    with threadpool_limits(1), TemporaryDirectory(prefix="doorward-") as scratch:
        yield Inputs(data, Path(scratch), quick)
