import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT.parent / "shared"

collect_ignore = ["machines"]  # They take most of an hour: `make test-machines`.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")

if (REFERENCE / "models").is_dir():
    os.environ.setdefault("DOORWARD_MODELS", str(REFERENCE / "models"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has every tool and data set, so a skip there hides a test that should have run."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a running site stay in one worker, and in order."""
    for item in items:
        shares_a_site = item.path.parent.name in ("api", "door", "console")
        item.add_marker(
            pytest.mark.xdist_group(item.path.parent.name + ("" if shares_a_site else item.path.stem))
        )


@pytest.fixture(scope="session")
def root():
    return ROOT


@pytest.fixture(scope="session")
def data():
    """The folder of public biometric samples."""
    if not (REFERENCE / "data").is_dir():
        pytest.skip("needs the public samples in ../shared/data")
    return REFERENCE / "data"


@pytest.fixture(scope="session")
def models():
    """The folder of face models."""
    if not os.environ.get("DOORWARD_MODELS"):
        pytest.skip("needs the face models: set DOORWARD_MODELS to their folder")
    return Path(os.environ["DOORWARD_MODELS"])


@pytest.fixture(scope="session")
def tool():
    """`tool("mosquitto")` gives the program's path, or skips the test."""

    def find(name):
        return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"needs {name}")

    return find


@pytest.fixture(scope="session")
def start_mosquitto(tool, eventually):
    """`with start_mosquitto(site) as broker`: in a container where Docker runs, else the local binary."""

    @contextmanager
    def in_container(site):
        from testcontainers.core.container import DockerContainer

        from doorward.bus.link import answers

        container = DockerContainer("eclipse-mosquitto:2").with_command("mosquitto -c mosquitto.conf")
        container.with_volume_mapping(str(site.folder.resolve() / "mosquitto"), "/site")
        container.with_kwargs(network_mode="host", working_dir="/site", user=f"{os.getuid()}:{os.getgid()}")
        with container:
            eventually(lambda: answers("127.0.0.1", site.settings.broker.port))
            yield SimpleNamespace(reload=lambda: container.get_wrapped_container().kill("SIGHUP"))

    def start(site):
        from doorward.lab.mosquitto import mosquitto

        # Only this machine's own engine can mount the site's files and share its loopback.
        docker = sys.platform == "linux" and "DOCKER_HOST" not in os.environ and shutil.which("docker")
        if docker and subprocess.run([docker, "info"], capture_output=True).returncode == 0:
            return in_container(site)
        tool("mosquitto")
        return mosquitto(site)

    return start


@pytest.fixture(scope="session")
def eventually():
    """Waits for a condition and gives its value. The limit only keeps a broken test from hanging."""

    def wait_for(condition, timeout_s=60, why=lambda: "it never happened"):
        give_up_at = time.monotonic() + timeout_s
        while not (result := condition()):
            assert time.monotonic() < give_up_at, why()
            time.sleep(0.005)
        return result

    return wait_for
