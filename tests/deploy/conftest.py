import os
import shutil
import ssl
import subprocess
import sys
import tomllib
from contextlib import ExitStack
from pathlib import Path

import pytest
from typer.testing import CliRunner

from doorward.bus.errors import Problem
from doorward.cli.main import app
from doorward.lab.machines import two_machines
from tests.conftest import ROOT


@pytest.fixture(scope="session")
def slow():
    if not (os.environ.get("CI") or os.environ.get("DOORWARD_SLOW_TESTS")):
        pytest.skip("installs packages or makes network namespaces: set DOORWARD_SLOW_TESTS=1")


@pytest.fixture
def running():
    """Enters a context manager until the test ends."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def doorward(tmp_path, monkeypatch):
    """Runs a command in an empty folder, and gives what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words):
        result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
        if result.exit_code:
            raise Problem(result.output)
        return result.output

    return run


@pytest.fixture
def contents():
    return lambda folder: {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def handshake():
    def shake(site, certificate, host):
        """In memory, and as strict as Python 3.13 is by default."""
        client = ssl.create_default_context(cafile=site.authority_path)
        client.verify_flags |= ssl.VERIFY_X509_STRICT
        server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        server.load_cert_chain(site.folder / f"{certificate}.crt", site.folder / f"{certificate}.key")
        up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
        caller = client.wrap_bio(down, up, server_hostname=host)
        for end in (caller, server.wrap_bio(up, down, server_side=True)):
            with pytest.raises(ssl.SSLWantReadError):
                end.do_handshake()
        caller.do_handshake()

    return shake


class Started:
    """A process in the background, and what it has printed."""

    def __init__(self, command, log, eventually, **options):
        self._log, self._eventually = log, eventually
        with log.open("wb") as output:
            self.process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)

    @property
    def printed(self):
        return self._log.read_text()

    def prints(self, text, timeout_s=30, after=0):
        self._eventually(
            lambda: self.process.poll() is not None or text in self.printed[after:],
            timeout_s,
            lambda: self.printed,
        )
        assert text in self.printed[after:]

    def stop(self):
        self.process.terminate()
        return self.process.wait(30)


@pytest.fixture
def start(tmp_path, eventually):
    started = []

    def begin(*command, **options):
        started.append(Started(command, tmp_path / f"{len(started)}.log", eventually, **options))
        return started[-1]

    yield begin
    for one in started:
        one.process.terminate()
    for one in started:
        one.process.wait(30)


@pytest.fixture
def broker(start_mosquitto, running):
    return lambda site: running(start_mosquitto(site))


@pytest.fixture
def example_plugin(tmp_path, monkeypatch):
    """Child processes find the example matcher as if it were installed."""
    source = ROOT / "examples" / "correlation-matcher"
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    record = tmp_path / "plugin" / "doorward_correlation-0.dist-info"
    record.mkdir(parents=True)
    (record / "METADATA").write_text(f"Name: {project['name']}\nVersion: 0\n")
    ((group, points),) = project["entry-points"].items()
    (record / "entry_points.txt").write_text("\n".join([f"[{group}]", *map(" = ".join, points.items())]))
    monkeypatch.setenv("PYTHONPATH", f"{record.parent}{os.pathsep}{source}")
    return source


@pytest.fixture(scope="session")
def uv(slow):
    def run(*words):
        done = subprocess.run([sys.executable, "-m", "uv", *map(str, words)], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def source(slow, tool, tmp_path_factory):
    """The working tree as a clone would have it, with nothing that an earlier build left behind."""
    copy = tmp_path_factory.mktemp("source")
    listing = [tool("git"), "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    return copy


@pytest.fixture(scope="session")
def wheel(uv, source, tmp_path_factory):
    """Built from no more than what .dockerignore lets into an image."""
    context = tmp_path_factory.mktemp("context")
    for line in (source / ".dockerignore").read_text().splitlines():
        if line.startswith("!"):
            path = source / line[1:]
            (shutil.copytree if path.is_dir() else shutil.copy)(path, context / path.name)
    uv("build", "--wheel", context)
    return next((context / "dist").glob("*.whl"))


@pytest.fixture(scope="session")
def install(uv, tmp_path_factory):
    """Makes a clean environment with these requirements, and gives its `bin`."""

    def make(*requirements):
        folder = tmp_path_factory.mktemp("environment")
        uv("venv", "--python", sys.executable, folder)
        uv("pip", "install", "--python", folder, *requirements)
        return folder / "bin"

    return make


@pytest.fixture(scope="session")
def lend_compiled():
    """Gives an environment what numba has compiled in the checkout, which saves most of a first start."""
    from numba.core.caching import UserProvidedCacheLocator

    def lend(programs, cache=None):
        (installed,) = programs.parent.glob("lib/*/site-packages/doorward")
        for path in (*ROOT.glob("services/**/*.nb[ic]"), *ROOT.glob("lab/**/*.nb[ic]")):
            folder = installed / path.parent.relative_to(ROOT)
            if cache:
                folder = Path(cache, UserProvidedCacheLocator.get_suitable_cache_subpath(str(folder)))
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)

    return lend


@pytest.fixture
def can_make_machines(slow, tool):
    if os.geteuid():
        pytest.skip("needs root, to make network namespaces")
    tool("ip")


@pytest.fixture
def machines(can_make_machines, running):
    """Two network namespaces joined by a cable and to nothing else. Each is the prefix of a command."""
    return [machine.prefix for machine in running(two_machines())]


@pytest.fixture
def visitors(tmp_path):
    """`visitors.enrolment` are arguments of `doorward enrol` for person 0; `present` shows somebody to a door."""
    import cv2

    from doorward.lab.people import faces, fingers

    class Visitors:
        def __init__(self):
            self.enrolment = [
                word for m in ("fingerprint", "face") for word in (m, *(self.file(m, 0, n) for n in range(3)))
            ]

        def file(self, modality, person, impression):
            path = tmp_path / f"{modality}-{person}-{impression}.png"
            generate = faces.face if modality == "face" else fingers.finger
            cv2.imwrite(str(path), generate(person, impression).pixels)
            return path

        def present(self, inbox, person, impression):
            files = {
                modality: self.file(modality, person, impression) for modality in ("face", "fingerprint")
            }
            for modality, path in files.items():
                path.rename(inbox / modality / path.name)

    return Visitors()
