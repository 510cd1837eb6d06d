"""Writes a report as one HTML file that needs no other file, script or network, and its plots as files."""

import base64
from collections.abc import Sequence
from pathlib import Path

import jinja2

from doorward.bus.errors import Problem, cause_of
from doorward.lab.evaluation.blocks import Block, Data, Plot
from doorward.lab.evaluation.drawing import Drawn, drawn
from doorward.lab.evaluation.origin import origin, without_home


def publish(title: str, blocks: Sequence[Block], page: Path | None, plots: Path | None = None) -> None:
    """Writes the page, or each plot and its points into the folder `plots`, or both."""
    data = [block for block in blocks if isinstance(block, Data)]
    made = origin(data)
    description = "; ".join(f"{term}: {text}" for term, text in made).encode(errors="replace").decode()
    shown = [drawn(b, description) if isinstance(b, Plot) else b for b in blocks if not isinstance(b, Data)]
    files = {page: _html(title, shown, made)} if page else {}
    for block in shown:
        if plots and isinstance(block, Drawn):
            name = block.plot.name.replace("/", "-")
            files |= {plots / f"{name}.svg": block.svg, plots / f"{name}.csv": block.csv}
    read = {file.resolve() for source in data for file in source.files}
    if taken := [path for path in files if path.resolve() in read]:
        raise Problem(f"{taken[0]}: that would overwrite the input; choose another name")
    for path, content in files.items():
        try:
            path.write_bytes(content)
        except OSError as error:
            raise Problem(f"{path}: {cause_of(error)}") from error


def _html(title: str, blocks: Sequence[object], made: Sequence[tuple[str, str]]) -> bytes:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        finalize=lambda value: without_home(value) if type(value) is str else value,
    )
    # URL-quoted, so that no run of its characters can look like the home folder's path.
    pages.filters["base64"] = lambda content: base64.b64encode(content).decode().replace("/", "%2F")
    kinds = [(type(block).__name__, block) for block in blocks]
    html = pages.get_template("page.html").render(title=title, blocks=kinds, origin=made)
    return html.encode(errors="backslashreplace")
