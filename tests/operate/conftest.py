from contextlib import ExitStack

import pytest
from typer.testing import CliRunner

from doorward.bus.embedded import embedded_broker
from doorward.bus.errors import Problem
from doorward.cli.launch import launch
from doorward.cli.main import app
from doorward.lab.stage import door_settings, make_site


@pytest.fixture
def new_site(tmp_path):
    """Makes a site with one door, `front`, whose sensors take files."""

    def make(name="site", sources=None, **settings):
        folder = tmp_path / name
        door = door_settings(folder, "front", sources or {"fingerprint": "files", "face": "files"})
        return make_site(folder, **{"doors": {"front": door}} | settings)

    return make


@pytest.fixture
def running():
    """Enters a context manager until the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def broker(running):
    return lambda site: running(embedded_broker("127.0.0.1", site.settings.broker.port, site.directory_path))


@pytest.fixture
def start(running, doorward, eventually):
    """Starts services in this process, and returns once they are ready."""

    def run(site, *services):
        for service in services:
            running(launch(site, service, None, None, None))
        eventually(
            lambda: all(doorward(site, "doctor", "--service", service)[0] == 0 for service in services)
        )

    return run


@pytest.fixture
def doorward():
    """Runs a command on a site, and gives its exit code and all that it printed."""

    def run(site, *words, **options):
        result = CliRunner().invoke(app, [*map(str, words), "--site", str(site.folder)], **options)
        if isinstance(result.exception, Problem):
            return 1, f"{result.output}error: {result.exception}"
        if result.exception and not isinstance(result.exception, SystemExit):
            raise result.exception
        return result.exit_code, result.output

    return run
