"""Measures what a person feels: from the finger landing on the sensor to the unlock frame, at the default door."""

import itertools
import math
import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np

from doorward.bus.errors import Problem
from doorward.bus.topics import ABSENCE, DECISION, FEEDBACK, SCORES, Topic
from doorward.lab import crowd
from doorward.lab.bench import galleries
from doorward.lab.bench.figures import Figure, Target
from doorward.lab.bench.inputs import Inputs
from doorward.lab.bench.rig import DOOR, MODALITIES, Visit
from doorward.lab.devices.fingerprint import FingerprintModule
from doorward.lab.mosquitto import mosquitto
from doorward.lab.simulated_site import SimulatedSite, door_settings, free_port, make_site, run_simulated_site
from doorward.shared.algorithm import AnyAlgorithm
from doorward.shared.readers.pictures import read_image
from doorward.shared.samples import Image, Refusal
from doorward.shared.site.plugins import load_algorithm

FINGERS_A_SET, FACES = 10, 5
OPTICAL_SETS = ("uareu", "fvc2000_db1_b", "fvc2002_db1_b", "fvc2004_db1_b", "fvc2004_db2_b")
"""The last two were placed badly on purpose."""
ATTEMPT_S = 8
"""Ends a visit whose finger was refused, since no visitor here touches twice."""
WALK_UP_S = 0.7, 1.0
"""The camera sees the visitor this long first. It varies, so that fingers land anywhere in the sensor's polling."""
UNLOCK_WAIT_S = 1.0


class FingerSensor(NamedTuple):
    """A simulated device, and the real source that reads it."""

    settings: Mapping[str, Any]
    """Its `sensors.fingerprint` table."""
    present: Callable[[Image | None], None]
    """Lays a finger on it, or lifts it."""
    picture_of: Callable[[Image], Image]
    """What the source would make of this finger, to enrol without the wait."""


Attach = Callable[[Path], AbstractContextManager[FingerSensor]]
"""Starts a device in the site's folder."""


class Wait(NamedTuple):
    seconds: float
    """Infinite if the door stayed shut."""
    is_early: bool
    """The door opened before the whole picture was scored."""


@contextmanager
def r307(folder: Path) -> Iterator[FingerSensor]:
    """As it comes from the factory, at 57600 baud."""
    with FingerprintModule(folder / "module", paced=True) as module:
        yield FingerSensor(
            {"source": "uart", "port": module.port}, module.platen.present, module.platen.in_sixteen_greys
        )


def touch(inputs: Inputs) -> Iterator[Figure]:
    waits = measure(inputs, r307)
    opened_s = [wait.seconds for wait in waits if math.isfinite(wait.seconds)]
    work = f"Touch to unlock with an R307, {inputs.sizes[0]:,} people"
    yield Figure(work, median(wait.seconds for wait in waits), "s", target=Target("at most", 2.5))
    yield Figure("  90th percentile of the openings", float(np.percentile(opened_s, 90)), "s")
    yield Figure(f"  Let in, of {len(waits)} visits", 100 * len(opened_s) / len(waits), "%")
    yield Figure("  Let in at an early look", 100 * mean(wait.is_early for wait in waits), "%")


def measure(inputs: Inputs, attach: Attach) -> list[Wait]:
    """Times visits to a door that has this sensor and a simulated camera, with every service in its own process."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="doorward-")))
        sensor = stack.enter_context(attach(folder))
        door = door_settings(folder, DOOR, {"face": "simulated-camera"})
        door["attempt_s"] = ATTEMPT_S
        door["sensors"]["fingerprint"] = dict(sensor.settings)
        # Generated faces are photographs, which the spoof check is there to refuse.
        relaxed = {} if inputs.data else {"throwaway": "trial"}
        broker = {"kind": "mosquitto", "port": free_port(), "tls": True}
        site = make_site(folder, doors={DOOR: door}, broker=broker, **relaxed)
        stack.enter_context(mosquitto(site))
        crowd.fill(site, {modality: galleries.crowd(modality, inputs.sizes[0]) for modality in MODALITIES})
        simulation = stack.enter_context(run_simulated_site(site))
        visits, chance = _visits(simulation, sensor, inputs), random.Random(0)
        waits = [_visit(simulation, sensor, visit, chance.uniform(*WALK_UP_S)) for visit in visits]
    if not any(math.isfinite(wait.seconds) for wait in waits):
        raise Problem("the door opened for nobody")
    return waits


def _visits(simulation: SimulatedSite, sensor: FingerSensor, inputs: Inputs) -> Iterator[Visit]:
    """Each set's first fingers enrol their first touches, and come with the next, whatever it is like.

    There are fewer live faces than fingers, so a visitor gets a new finger for each visit.
    """
    names = OPTICAL_SETS if inputs.data and not inputs.quick else OPTICAL_SETS[:1]
    fingers = [
        one for name in names for one in inputs.people("fingerprint", FINGERS_A_SET, f"fingerprint/{name}")
    ]
    for touches, (person, face) in zip(fingers, itertools.cycle(_enrol_faces(simulation, inputs).items())):
        pictures = [sensor.picture_of(read_image(path)) for path in touches[: galleries.SAMPLES]]
        try:
            simulation.enrol(person, {"fingerprint": pictures}, replace=True)
        except Problem:  # Its touches are too poor, or do not agree.
            continue
        yield Visit(person, {"fingerprint": touches[galleries.SAMPLES], "face": face})


def _enrol_faces(simulation: SimulatedSite, inputs: Inputs) -> dict[str, Path]:
    """Gives each visitor's further photograph."""
    algorithm, visitors = load_algorithm("face"), {}
    for number, faces in enumerate(inputs.people("face", FACES)):
        person, enrolled, others = f"visitor-{number}", faces[: galleries.SAMPLES], faces[galleries.SAMPLES :]
        if face := next((path for path in others if not inputs.data or _looks_live(algorithm, path)), None):
            with suppress(Problem):  # A photograph is too poor, or the public set has this face twice.
                simulation.enrol(person, {"face": [read_image(path) for path in enrolled]})
                visitors[person] = face
    return visitors


def _looks_live(algorithm: AnyAlgorithm, face: Path) -> bool:
    """The simulated camera films one photograph, so a refused one would never be followed by a better."""
    try:
        algorithm.extract_burst([read_image(face)], spoof_check=True)
    except Refusal:
        return False
    return True


def _visit(simulation: SimulatedSite, sensor: FingerSensor, visit: Visit, walk_up_s: float) -> Wait:
    recorder, unlocks = simulation.recorder, simulation.boards[DOOR].unlocks

    def finger_has(*topics: Topic[Any]) -> bool:
        return any(
            one.address["modality"] == "fingerprint" for topic in topics for one in recorder.heard(topic)
        )

    finger = read_image(visit.files["fingerprint"])
    simulation.present(DOOR, {"face": visit.files["face"]})
    time.sleep(walk_up_s)
    recorder.clear()
    unlocks.clear()
    landed_at = time.monotonic()
    sensor.present(finger)
    decision = recorder.first(DECISION)
    is_early = not finger_has(SCORES)
    sensor.present(None)
    simulation.present(DOOR, {})
    recorder.until(lambda: finger_has(FEEDBACK, ABSENCE), ATTEMPT_S)  # The rest of the picture.
    if decision.outcome != "accept":
        return Wait(math.inf, is_early=False)
    if decision.person != visit.person:
        raise Problem(f"a wrong opening: {visit.person} was taken for {decision.person}")
    if not recorder.until(lambda: unlocks, UNLOCK_WAIT_S):
        raise Problem("the lock did not open for an accept")
    return Wait(unlocks[0] - landed_at, is_early)
