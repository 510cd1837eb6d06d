"""Each modality's generator, which takes a person and an impression."""

from collections.abc import Callable, Mapping

from doorward.lab.people import faces, fingers, hearts, veins
from doorward.shared.samples import Sample

GENERATORS: Mapping[str, Callable[[int, int], Sample]] = {
    "fingerprint": fingers.finger,
    "face": faces.face,
    "vein": veins.hand,
    "ecg": hearts.ecg,
    "pulse": hearts.pulse,
}
