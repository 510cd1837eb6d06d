"""Writes a sample's template to a file."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from doorward.cli import lab_options as options


def extract(
    modality: options.Modality,
    file: Annotated[Path, Argument(help="A picture or a recording.", metavar="FILE")],
    out: Annotated[
        Path,
        Option(
            "--out",
            metavar="OUT",
            help="Ends in .npz, or for minutiae in .iso (ISO 19794-2:2005) or .xyt (NIST).",
        ),
    ],
    algorithm: Annotated[str, Option(metavar="NAME", help="Another than the default.")] = "default",
    dpi: options.Dpi = None,
    rate: options.Rate = None,
    channel: options.Channel = None,
) -> None:
    """Write a sample's template, in the format that the suffix names. Guard it as you would the sample."""
    from doorward.bus.stored import write_stored
    from doorward.lab.extraction import template_file

    options.check_outputs([out], [file])
    template = template_file(
        modality, algorithm, file, options.hints(dpi, rate, channel, aloud=True), out.suffix
    )
    write_stored(out, template)
    print(f"Wrote {out}")
