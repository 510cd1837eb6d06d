"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

SITE = Path("site")
SiteFolder = Annotated[Path, typer.Option("--site", envvar="DOORWARD_SITE", help="The site's folder.")]
DoorName = Annotated[str | None, typer.Option("--door", help="Needed if the site has several doors.")]
