"""How long `doorward people import` takes to enrol faces from photos, from its start to its end."""

import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from doorward.bus.errors import Problem
from doorward.lab.bench.figures import Figure, Target
from doorward.lab.bench.inputs import Inputs
from doorward.lab.simulated_site import door_settings, make_site, run_simulated_site
from doorward.ops.supervisor import core_units
from doorward.shared.readers.writers import write_table

PHOTOS = 200


def photos(inputs: Inputs) -> Iterator[Figure]:
    """Each is the first photo of another person in LFW. The target holds only for a full set."""
    originals = [paths[0] for paths in inputs.people("face", PHOTOS, "face/lfw")]
    with TemporaryDirectory(prefix="doorward-") as name:
        folder = Path(name)
        copies = [Path(shutil.copy(path, folder / f"{n}{path.suffix}")) for n, path in enumerate(originals)]
        rows = ((path.stem, f"Person {path.stem}", path.name) for path in copies)
        write_table(folder / "staff.csv", ("id", "name", "photo"), rows)
        door = door_settings(folder, "front", {"fingerprint": "files", "face": "files"})
        site = make_site(folder / "site", doors={"front": door})
        needed = [unit for unit in core_units(site) if unit.service in ("broker", "registry", "face-matcher")]
        with run_simulated_site(site, core=needed):
            words = ["people", "import", str(folder / "staff.csv"), "--yes", "--site", str(site.folder)]
            began = time.perf_counter()
            done = subprocess.run(
                [sys.executable, "-m", "doorward.cli", *words], capture_output=True, text=True
            )
            seconds = time.perf_counter() - began
    if done.returncode or not (enrolled := re.search(r"Faces: (\d+) enrolled", done.stdout)):
        raise Problem(f"the import failed: {done.stderr.strip()}")
    target = Target("at most", 30) if len(copies) == PHOTOS else None
    yield Figure(
        f"An import of {len(copies)} photos, of which {enrolled[1]} were enrolled",
        seconds,
        "s",
        target=target,
    )
