"""The files that the benchmarks read: public samples if there are any, else generated ones."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from doorward.lab.evaluation.datasets import scan
from doorward.lab.people import faces, fingers, hearts, veins
from doorward.shared.samples import Sample, Signal

PUBLIC = {
    "fingerprint": "fingerprint/uareu",
    "face": "face/nuaa/live",
    "vein": "vein/dorsal",
    "ecg": "ecg/ecg_id",
    "pulse": "pulse/bidmc",
}
_GENERATORS: dict[str, tuple[Callable[[int, int], Sample], str]] = {
    "fingerprint": (fingers.finger, "png"),
    "face": (faces.face, "jpg"),
    "vein": (veins.hand, "png"),
    "ecg": (hearts.ecg, "csv"),
    "pulse": (hearts.pulse, "csv"),
}
GENERATED_SAMPLES = 6


@dataclass(frozen=True)
class Inputs:
    data: Path | None
    scratch: Path
    quick: bool = False
    """A hundredth of the people and few repeats, to see that a benchmark runs."""

    @property
    def sizes(self) -> tuple[int, int]:
        """How many people the small and the large gallery hold."""
        return (10, 100) if self.quick else (1_000, 10_000)

    def repeats(self, usual: int) -> int:
        return min(usual, 3) if self.quick else usual

    def people(self, modality: str, most: int, folder: str | None = None) -> list[list[Path]]:
        """Each person's files. `folder` names another public set than the usual one."""
        most = self.repeats(most)
        if self.data is None:
            count = min(most, faces.PORTRAITS) if modality == "face" else most
            return [[self._generated(modality, p, n) for n in range(GENERATED_SAMPLES)] for p in range(count)]
        found = scan(self.data / (folder or PUBLIC[modality]), modality)
        by_owner = defaultdict(list)
        for owner, name in zip(found.owners, found.files, strict=True):
            by_owner[owner].append(found.root / name)
        return list(by_owner.values())[:most]

    def files(self, modality: str, people: int) -> list[Path]:
        return [path for paths in self.people(modality, people) for path in paths]

    def _generated(self, modality: str, person: int, impression: int) -> Path:
        generate, suffix = _GENERATORS[modality]
        path = self.scratch / modality / f"{person}_{impression}.{suffix}"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            sample = generate(person, impression)
            if isinstance(sample, Signal):
                table = np.column_stack([np.arange(len(sample.values)) / sample.rate_hz, sample.values])
                np.savetxt(path, table, "%.5f", ",", header=f"time,{modality}", comments="")
            else:
                cv2.imwrite(str(path), sample.pixels)
        return path
