import functools
import time

import numpy as np
import pytest

from doorward.lab.devices.firmware import build_firmware
from doorward.shared.samples import Image


@pytest.fixture(scope="session")
def firmware(tool, tmp_path_factory):
    """`firmware("USE_RELAY=1")` compiles the sketch, once for each set of defines."""
    tool("arduino-builder")
    tool("cc")
    return functools.cache(lambda *defines: build_firmware(tmp_path_factory.mktemp("firmware"), *defines))


@pytest.fixture(scope="session")
def until():
    """Waits for a condition, and gives its value."""

    def wait(condition, timeout_s=15):
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.005)
        return value

    return wait


@pytest.fixture(scope="session")
def ridges():
    """`ridges(rows, columns, dpi)` is a pattern like a finger's, which differs under any flip."""

    def draw(rows, columns, dpi):
        y, x = np.mgrid[:rows, :columns]
        return Image((128 + 100 * np.sin(np.hypot(x - 20, y - 50))).astype(np.uint8), dpi)

    return draw
