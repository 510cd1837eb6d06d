"""Measures the default door with a USB reader: from libfprint being given a picture to the unlock frame.

A touch begins that door's attempts, so its reader is `continuous`, as `doorward devices` prints it.
"""

import math
import os
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from statistics import median
from unittest.mock import patch

import numpy as np

from doorward.lab.bench.figures import Figure, Target
from doorward.lab.bench.inputs import Inputs
from doorward.lab.bench.touch import FingerSensor, measure
from doorward.lab.devices.usb_reader import VARIABLE, VirtualReader
from doorward.shared.samples import Image


def usb_reader(inputs: Inputs) -> Iterator[Figure]:
    waits_s = [wait.seconds for wait in measure(inputs, _virtual_reader)]
    opened_s = [seconds for seconds in waits_s if math.isfinite(seconds)]
    work = f"A continuous USB reader's picture to unlock, {inputs.sizes[0]:,} people"
    yield Figure(work, median(waits_s), "s", target=Target("at most", 0.3))
    yield Figure("  90th percentile of the openings", float(np.percentile(opened_s, 90)), "s")
    yield Figure(f"  Let in, of {len(waits_s)} visits", 100 * len(opened_s) / len(waits_s), "%")


@contextmanager
def _virtual_reader(folder: Path) -> Iterator[FingerSensor]:
    path = folder / "reader"
    with patch.dict(os.environ, {VARIABLE: str(path)}), ExitStack() as touching:
        readers: list[VirtualReader] = []

        def present(finger: Image | None) -> None:
            if finger:  # Each touch connects anew, since the source reopens the reader every three minutes.
                readers.append(touching.enter_context(closing(VirtualReader(path))))
                readers[-1].press(finger)
            else:
                readers.pop().lift()
                touching.close()

        yield FingerSensor({"source": "libfprint", "continuous": True}, present, lambda finger: finger)
