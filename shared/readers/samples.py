"""Reads a sample from a file, whatever its modality."""

from dataclasses import dataclass
from pathlib import Path

from doorward.shared.readers.notes import Tell
from doorward.shared.readers.templates import refuse_template_file
from doorward.shared.samples import Sample

PICTURE_MODALITIES = frozenset({"fingerprint", "face", "vein"})
SIGNAL_MODALITIES = frozenset({"ecg", "pulse"})
SIGNAL_SUFFIXES = frozenset({".txt", ".csv", ".tsv", ".hea", ".dat", ".wfdb", ".edf", ".bdf"})


@dataclass(frozen=True)
class Hints:
    """What a file may not say of itself."""

    dpi: float | None = None
    """It overrides a fingerprint's own tag."""
    rate_hz: float | None = None
    channel: str | None = None
    tell: Tell | None = None
    """Is told of a choice that could surprise: a channel, a rate or a resolution."""


NO_HINTS = Hints()


def read_sample(path: Path, modality: str, hints: Hints = NO_HINTS) -> Sample:
    """Reads a picture or a recording, or raises a `Refusal` that names the file and the cause."""
    # Only for a plug-in's modality does the file's name say which it is.
    named_as_signal = modality not in PICTURE_MODALITIES and path.suffix.lower() in SIGNAL_SUFFIXES
    # Imported here so that a sensor needs only the libraries of its own kind of sample.
    if modality in SIGNAL_MODALITIES or named_as_signal:
        from doorward.shared.readers.recordings import read_signal

        refuse_template_file(path)
        return read_signal(path, modality, hints.rate_hz, hints.channel, hints.tell)
    from doorward.shared.readers.pictures import read_image, read_print

    if modality == "fingerprint":
        return read_print(path, hints.dpi, hints.tell)
    return read_image(path, hints.dpi) if hints.dpi else read_image(path)
