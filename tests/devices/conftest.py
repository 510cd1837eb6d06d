import functools
import time

import pytest

from doorward.lab.devices.firmware import build_firmware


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
