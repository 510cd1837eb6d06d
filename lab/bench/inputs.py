"""The files that the benchmarks read: public samples if there are any, else generated ones."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2

from doorward.lab.evaluation.datasets import scan
from doorward.lab.people import faces
from doorward.lab.people.generators import GENERATORS
from doorward.shared.readers.writers import write_signal
from doorward.shared.samples import Signal

PUBLIC = {
    "fingerprint": "fingerprint/uareu",
    "face": "face/nuaa/live",
    "vein": "vein/dorsal",
    "ecg": "ecg/ecg_id",
    "pulse": "pulse/bidmc",
}
_SUFFIXES = {"fingerprint": "png", "face": "jpg", "vein": "png", "ecg": "csv", "pulse": "csv"}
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
        """Gives the files of up to `most` people. `folder` names another public set than the usual one."""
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
        path = self.scratch / modality / f"{person}_{impression}.{_SUFFIXES[modality]}"
        if not path.exists():
            path.parent.mkdir(exist_ok=True)
            sample = GENERATORS[modality](person, impression)
            if isinstance(sample, Signal):
                write_signal(path, sample, modality)
            else:
                cv2.imwrite(str(path), sample.pixels)
        return path
