"""The demo's site, its cast of simulated people, and the scenes that they play."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2

from doorward.bus.changes import PersonChange
from doorward.bus.messages import Decision
from doorward.bus.procedures import SAVE_PEOPLE, SavePeople
from doorward.bus.stored import write_stored
from doorward.bus.topics import CARD
from doorward.lab.people import faces
from doorward.lab.people.generators import GENERATORS
from doorward.lab.simulated_site import SimulatedSite, door_settings, make_site
from doorward.shared.matching.tuning import save_tuning
from doorward.shared.readers.writers import write_signal
from doorward.shared.samples import Image, Sample
from doorward.shared.site import plugins
from doorward.shared.site.folder import Site

CAST = ("member", "stranger", "colleague")
"""There are portraits for the first two only, so the colleague has no face."""
ENROLLED = ("member", "colleague")
CARDS = {role: str(8_061_001 + number) for number, role in enumerate(CAST)}
ENROLLED_IMPRESSIONS = range(3)
LATER_IMPRESSIONS = range(3, 6)
DOORS = {
    "front": {"fingerprint": "simulated-fpc1011", "face": "simulated-camera"},
    "lab": {
        "fingerprint": "simulated-uart",
        "vein": "simulated-camera",
        "ecg": "simulated-bitalino",
        "pulse": "simulated-bitalino",
    },
    "office": {CARD: "files"},
}
UNLOCK_WAIT_S = 3.0
WALK_UP_S = 0.5
"""Time for the sensors to see that the last person has left."""


@dataclass(frozen=True)
class Scene:
    title: str
    door: str
    presents: Mapping[str, str]
    """Whose sample each sensor gets, in the order of presenting."""
    opens_for: str | None


SCENES = (
    Scene("The member shows finger and face", "front", {"face": "member", "fingerprint": "member"}, "member"),
    Scene("A stranger does the same", "front", {"face": "stranger", "fingerprint": "stranger"}, None),
    Scene(
        "The member's finger, with the stranger's face",
        "front",
        {"face": "stranger", "fingerprint": "member"},
        None,
    ),
    Scene(
        "The colleague shows finger, veins, ECG and pulse",
        "lab",
        dict.fromkeys(("ecg", "pulse", "vein", "fingerprint"), "colleague"),
        "colleague",
    ),
    Scene(
        "The colleague's finger, with the member's veins",
        "lab",
        {"vein": "member", "fingerprint": "colleague"},
        None,
    ),
)


def make_demo_site(folder: Path, face_algorithm: str, camera: str | None) -> Site:
    doors = {door: door_settings(folder, door, sources) for door, sources in DOORS.items()}
    doors["lab"]["policy"] = {"require": ["fingerprint", "vein"], "extra": ["ecg", "pulse"]}
    doors["lab"]["attempt_s"] = 30
    doors["lab"]["sensors"]["vein"]["triggers"] = False
    doors["office"]["policy"] = {"require": [CARD]}
    doors["office"]["lock"] |= {"contact": True, "request_to_exit": True, "fire": True}
    if camera is not None:
        doors["webcam"] = door_settings(folder, "webcam", {"fingerprint": "simulated-fpc1011"})
        # A video file's path would otherwise be taken from the site's folder.
        device = str(Path(camera).resolve()) if Path(camera).is_file() else camera
        doors["webcam"]["sensors"]["face"] = {"source": "camera", "device": device}
    matchers = {"face": {"algorithms": [face_algorithm]}}
    site = make_site(folder, throwaway="demo", doors=doors, matchers=matchers)
    if face_algorithm == "sift":
        sift = plugins.load_algorithm("face", "sift")
        sift.calibration = faces.DEMO_SIFT_CALIBRATION
        save_tuning(site, "face", sift)
    for role in CAST:
        write_cast_card(site, role)
        for modality in modalities_of(role):
            for impression in LATER_IMPRESSIONS:
                write_cast_file(site, role, modality, impression, sample_of(role, modality, impression))
    return site


def modalities_of(role: str) -> list[str]:
    return [modality for modality in GENERATORS if modality != "face" or CAST.index(role) < faces.PORTRAITS]


def sample_of(role: str, modality: str, impression: int) -> Sample:
    return GENERATORS[modality](CAST.index(role), impression)


def write_cast_file(site: Site, role: str, modality: str, impression: int, sample: Sample) -> Path:
    """Saves a simulated person's sample in `cast/ROLE/MODALITY/`, where the console's demo page finds it too."""
    suffix = "png" if isinstance(sample, Image) else "csv"
    path = site.folder / "cast" / role / modality / f"{impression}.{suffix}"
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(sample, Image):
        cv2.imwrite(str(path), sample.pixels)
    else:
        write_signal(path, sample, modality)
    return path


def write_cast_card(site: Site, role: str) -> None:
    write_stored(site.folder / "cast" / role / CARD / "0.txt", CARDS[role].encode())


def enrol_cast(simulation: SimulatedSite) -> None:
    for role in ENROLLED:
        samples = {m: [sample_of(role, m, n) for n in ENROLLED_IMPRESSIONS] for m in modalities_of(role)}
        simulation.enrol(role, samples, name=f"Simulated {role}")
    cards = SavePeople(people=tuple(PersonChange(id=role, add_cards=(CARDS[role],)) for role in ENROLLED))
    asyncio.run(simulation.admin.ask(SAVE_PEOPLE, cards))


def play(simulation: SimulatedSite, scene: Scene, take: int) -> tuple[Decision, bool]:
    """Runs one scene at its door. Gives the decision, and whether an unlock frame reached the board."""
    files = {}
    for modality, role in scene.presents.items():
        takes = sorted((simulation.site.folder / "cast" / role / modality).iterdir())
        files[modality] = takes[take % len(takes)]
    board = simulation.boards[scene.door]
    unlocks = len(board.unlocks)
    decision = simulation.walk_up(scene.door, files)
    simulation.recorder.until(
        lambda: decision.outcome == "reject" or len(board.unlocks) > unlocks, UNLOCK_WAIT_S
    )
    time.sleep(WALK_UP_S)
    return decision, len(board.unlocks) > unlocks


def ended_as_expected(scene: Scene, decision: Decision, unlocked: bool) -> bool:
    """Whether the door did what the scene expects. Staying shut because of a fault does not count."""
    if scene.opens_for:
        return unlocked and decision.person == scene.opens_for
    return not unlocked and decision.cause == "no-match"
