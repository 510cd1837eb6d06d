"""The arguments that the lab's commands share."""

import os
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option, echo

if TYPE_CHECKING:
    from doorward.shared.readers.samples import Hints

Modality = Annotated[str, Argument(help="fingerprint, face, vein, ecg or pulse.", metavar="MODALITY")]
Sets = Annotated[list[str], Argument(metavar="MODALITY=PATH...", help="A data set for each modality.")]
Algorithms = Annotated[
    list[str] | None, Option("--algorithm", metavar="NAME", help="Repeat it for several, or give 'all'.")
]
Dpi = Annotated[
    float | None,
    Option(
        min=100, max=4000, help="The resolution of fingerprints.", show_default="each file's tag, else 500"
    ),
]
Rate = Annotated[float | None, Option(min=1, metavar="HZ", help="For signals that do not state their own.")]
Channel = Annotated[str | None, Option(help="For signal files that hold several: a name or a number.")]
Liveness = Annotated[bool, Option("--liveness", help="Apply the door's spoof check to each probe face.")]
Cores = Annotated[int | None, Option(min=1, help="The most processes to use.", show_default="every core")]
AsJson = Annotated[bool, Option("--json", help="Print only JSON.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Also write a self-contained page with plots.")
]
Plots = Annotated[
    Path | None, Option(metavar="FOLDER", help="Also save each plot there as SVG, with its points as CSV.")
]


def hints(dpi: float | None, rate_hz: float | None, channel: str | None, *, aloud: bool = False) -> "Hints":
    """`aloud` suits a command that reads few files: it then says which channel a number picked."""
    from doorward.shared.readers.samples import Hints

    return Hints(dpi, rate_hz, channel, _tell if aloud else None)


def _tell(note: str) -> None:
    echo(note, err=True)


def algorithms(modality: str, asked: list[str]) -> list[str]:
    from doorward.shared.site.plugins import algorithm_name, algorithm_names

    if "all" in asked:
        return algorithm_names(modality)
    return list(dict.fromkeys(algorithm_name(modality, name) for name in asked))


def by_modality(words: list[str]) -> dict[str, str]:
    """Reads arguments of the form MODALITY=VALUE into a dictionary."""
    from doorward.shared.site.plugins import algorithm_names

    values: dict[str, str] = {}
    for word in words:
        modality, _, value = word.partition("=")
        if not value or modality in values:
            raise BadParameter(f"{word!r}: name each modality once, as in face=VALUE")
        algorithm_names(modality)  # It refuses a modality that is not installed.
        values[modality] = os.path.expanduser(value)  # noqa: PTH111 (not every shell expands ~ after =)
    return values


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path] = ()) -> None:
    """Checks before a long run that its outputs can be written, and would overwrite no input, nor each other."""
    from doorward.bus.errors import Problem

    paths = [*filter(None, outputs)]
    for path in paths:
        if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise Problem(f"{path}: cannot write there; name a file in a folder that exists")
        if sum(path.resolve() == other.resolve() for other in paths) > 1:
            raise Problem(f"{path}: two outputs would go there; give them a file each")
    present = [path for path in paths if path.exists()]
    for given, path in product(inputs, present):
        if os.path.exists(given) and path.samefile(given):  # noqa: PTH110 (it bears a name that no file can have)
            raise Problem(f"{path}: that would overwrite the input; choose another name")


def check_folder(folder: Path, option: str) -> None:
    if folder.is_file():
        raise BadParameter(f"{folder} is a file; name a folder", param_hint=option)


def check_plots(folder: Path | None) -> None:
    """Makes the folder for plots before a long run, so that a mistake in it shows at once."""
    if folder:
        check_folder(folder, "--plots")
        folder.mkdir(parents=True, exist_ok=True)
        check_outputs([folder / "plot.svg"])
