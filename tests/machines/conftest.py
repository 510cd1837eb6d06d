"""What the tests on emulated machines share. `make test-machines` runs them, and `make test` leaves them out."""

import os
import shutil
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def cache(root):
    """Where downloads and disks are kept between runs. Delete it to start from nothing."""
    folder = root / "build" / "machines"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@pytest.fixture(scope="session")
def program():
    """`program("debootstrap", package="debootstrap")` gives its path, or fails and says what to install."""

    def find(name, package=None):
        path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
        remedy = f"apt install {package}" if package else "see docs/contributing.md"
        return path or pytest.fail(f"needs {name}: {remedy}", pytrace=False)

    return find


@pytest.fixture(scope="session")
def as_root():
    if os.geteuid():
        pytest.fail("needs root, to install Debian into a folder", pytrace=False)


@pytest.fixture(scope="session")
def debian_mirror(program):
    """The address from which this machine's own apt takes Debian."""
    query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian", "Identifier: Packages"]
    mirrors = subprocess.check_output([program("apt-get", package="apt"), *query], text=True).split()
    if not mirrors:
        pytest.fail("needs Debian among apt's sources: add it, and run apt-get update", pytrace=False)
    return mirrors[0]


@pytest.fixture(scope="session")
def python_of(cache, program):
    """`python_of("3.13")` gives that Python for this machine's own processor, from conda-forge."""

    def install(version):
        prefix = cache / f"python-{version}"
        if not (prefix / "bin" / "python").exists():
            create = [program("micromamba"), "create", "--quiet", "--yes"]
            subprocess.run([*create, "-p", prefix, "-c", "conda-forge", f"python={version}"], check=True)
        return prefix / "bin" / "python"

    return install


@pytest.fixture(scope="session")
def uv():
    def run(*arguments):
        subprocess.run([sys.executable, "-m", "uv", "--quiet", "--system-certs", *arguments], check=True)

    return run
