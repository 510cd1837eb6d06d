"""Times commands as people run them: each in a new process, in wall-clock time."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

from doorward.bus.errors import Problem
from doorward.lab.bench.figures import Figure, Peer, Target
from doorward.lab.bench.inputs import PUBLIC, Inputs
from doorward.lab.bench.rig import MODALITIES, open_rig
from doorward.lab.bench.timing import wall_s
from doorward.shared.readers.writers import write_table

DOORWARD = ("-m", "doorward.cli")


def start_up(commands: Sequence[str], inputs: Inputs) -> Iterator[Figure]:
    rounds = range(3)
    # The best of each: among many medians of so brief a thing, the largest would show only the machine's noise.
    bare = Peer("Python with typer", min(_python("-c", "import typer") for _ in rounds))
    yield Figure("--help", min(run_doorward("--help") for _ in rounds), "s", bare, Target("within", 3))
    slowest = max(min(run_doorward(command, "--help") for _ in rounds) for command in commands)
    yield Figure(f"The slowest --help of {len(commands)} commands", slowest, "s", bare, Target("within", 3))
    for modality in PUBLIC:
        compare = partial(run_doorward, "compare", modality, *inputs.people(modality, 1)[0][:2])
        yield Figure(f"compare {modality}, two samples", median(compare() for _ in rounds), "s")
        if modality in ("fingerprint", "vein"):
            never_compiled = {"NUMBA_CACHE_DIR": str(inputs.scratch / f"numba-{modality}")}
            yield Figure("  The first time after installing", compare(environment=never_compiled), "s")


def commands(inputs: Inputs) -> Iterator[Figure]:
    people = inputs.people("fingerprint", 60)
    few = people[: max(len(people) // 10, 2)]
    listing, out = inputs.scratch / "list.csv", inputs.scratch / "out.csv"

    def scoring(chosen: list[list[Path]]) -> tuple[str, float]:
        pairs = [(str(own[0].resolve()), str(other[1].resolve())) for own, other in product(chosen, chosen)]
        write_table(listing, ("enrol", "probe"), pairs)
        return f"{len(pairs):,} pairs", run_doorward(
            "compare", "fingerprint", "--pairs", listing, "--out", out
        )

    def evaluating(chosen: list[list[Path]]) -> tuple[str, float]:
        folder = inputs.scratch / f"set-{len(chosen)}"
        folder.mkdir(exist_ok=True)
        for person, paths in enumerate(chosen):
            for number, path in enumerate(paths):
                (folder / f"{person}_{number}{path.suffix}").write_bytes(path.read_bytes())
        return f"{sum(map(len, chosen))} touches", run_doorward("evaluate", "fingerprint", folder)

    def trying(chosen: list[list[Path]]) -> tuple[str, float]:
        rows = [
            (f"{person}-{number}" if number >= 3 else "", str(person), "fingerprint", str(path.resolve()))
            for person, paths in enumerate(chosen)
            for number, path in enumerate(paths)
        ]
        write_table(listing, ("attempt", "person", "modality", "file"), rows)
        return f"{sum(bool(row[0]) for row in rows)} attempts", run_doorward("trial", listing)

    for name, work in (("compare", scoring), ("evaluate", evaluating), ("trial", trying)):
        small, (amount, seconds) = Peer(*work(few)), work(people)
        yield Figure(f"{name}, {amount}", seconds, "s", small)

    files: list[str | Path] = []
    for modality in MODALITIES:
        files += [modality, *inputs.people(modality, 1)[0][:3]]
    at_a_site: dict[str, Sequence[str | Path]] = {
        "enrol, six files": ("enrol", "visitor", *files, "--consent"),
        "people": ("people",),
    }
    times = []
    for size in inputs.sizes:
        with open_rig(size) as rig:
            folder = rig.simulation.site.folder
            times.append([run_doorward(*words, "--site", folder) for words in at_a_site.values()])
    few_people, many_people = (f"{size:,}" for size in inputs.sizes)
    for name, small_s, large_s in zip(at_a_site, *times, strict=True):
        yield Figure(f"{name}, {many_people} people", large_s, "s", Peer(few_people, small_s))


def _python(*words: str | Path, environment: Mapping[str, str] | None = None) -> float:
    command, env = [sys.executable, *map(str, words)], {**os.environ, **(environment or {})}

    def run() -> None:
        done = subprocess.run(command, capture_output=True, text=True, env=env)
        if done.returncode:
            raise Problem(f"`{' '.join(command[1:5])}` failed: {done.stderr.strip().splitlines()[-1:]}")

    return wall_s(run)


run_doorward = partial(_python, *DOORWARD)
