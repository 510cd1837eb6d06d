import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def command():
    return [sys.executable, "-m", "doorward.cli"]


@pytest.fixture
def doorward(command, tmp_path):
    """Runs the command as a user would, in an empty folder."""

    def run(*words, succeeds=True, typed=""):
        done = subprocess.run(
            [*command, *map(str, words)], cwd=tmp_path, input=typed, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds and "Traceback" not in done.stderr, (
            done.stdout + done.stderr
        )
        return done.stdout if succeeds else done.stderr

    return run
