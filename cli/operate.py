"""Checks a site, and saves a sample from one of its sensors."""

from typing import Annotated

import typer

from doorward.cli.options import SITE, DoorName, SiteFolder

app = typer.Typer()


@app.command()
def doctor(
    service: Annotated[
        str | None,
        typer.Option(
            help="Only ask this service, running on this machine or in this container, whether it is ready."
            " Quick, and needs no key: for health checks. Give the same options as to `doorward run`."
        ),
    ] = None,
    door: DoorName = None,
    algorithm: Annotated[str | None, typer.Option(help="With --service, as for `run`.")] = None,
    instance: Annotated[str | None, typer.Option(help="With --service, as for `run`.")] = None,
    folder: SiteFolder = SITE,
) -> None:
    """Check settings, keys, broker, services, clocks, models and devices. Exits 1 if anything is wrong."""
    from doorward.cli.launch import check_running
    from doorward.shared.site import Site

    if service:
        check_running(Site(folder), service, door, algorithm, instance)
        print(f"{service} is ready")
        return
