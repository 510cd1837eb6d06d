"""A sample's template as a file, for other people's tools."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from doorward.bus.errors import Problem
from doorward.shared.matching.advice import for_a_file
from doorward.shared.readers.samples import Hints, read_sample
from doorward.shared.samples import Image, Refusal, Sample
from doorward.shared.site.plugins import algorithm_name, load_algorithm

MINUTIAE_SUFFIXES = (".iso", ".fmr", ".ist", ".xyt")
PICTURE_MODALITIES = ("fingerprint", "face", "vein")


def template_file(modality: str, name: str, path: Path, hints: Hints, suffix: str) -> bytes:
    """The template of the sample at `path`, in the format that `suffix` names."""
    name, suffix = algorithm_name(modality, name), suffix.lower()
    has_minutiae = (modality, name) == ("fingerprint", "minutiae")
    suffixes = (*MINUTIAE_SUFFIXES, ".npz") if has_minutiae else (".npz",)
    if suffix not in suffixes:
        raise Problem(f"for {modality} by {name}, the name of a template must end in {' or '.join(suffixes)}")
    sample = read_sample(path, modality, hints)
    try:
        return _encode(modality, name, sample, suffix)
    except Refusal as refusal:
        raise Problem(f"{path}: {for_a_file(refusal, modality)}") from None


def _encode(modality: str, name: str, sample: Sample, suffix: str) -> bytes:
    if modality in PICTURE_MODALITIES and not isinstance(sample, Image):
        raise Refusal(f"a {modality} sample is a picture, and this is a recording")
    if suffix in MINUTIAE_SUFFIXES and isinstance(sample, Image):
        return _minutiae_file(sample, suffix)
    algorithm = load_algorithm(modality, name)
    template = algorithm.extract(sample)
    made_by: dict[str, Any] = {
        "doorward_algorithm": f"{modality}.{name}",
        "doorward_version": algorithm.version,
    }
    np.savez_compressed(file := io.BytesIO(), **template._asdict(), **made_by)
    return file.getvalue()


def _minutiae_file(image: Image, suffix: str) -> bytes:
    from doorward.services.fingerprint_matcher.minutiae import MIN_MINUTIAE
    from doorward.services.fingerprint_matcher.minutiae.interchange import as_iso, as_xyt, located_minutiae

    minutiae = located_minutiae(image)
    if len(minutiae) < MIN_MINUTIAE:
        raise Refusal(f"too little detail: it has fewer than {MIN_MINUTIAE} minutiae")
    return as_xyt(image, minutiae) if suffix == ".xyt" else as_iso(image, minutiae)
