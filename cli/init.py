"""Makes a site."""

from typing import Annotated, Any

import typer

from doorward.cli.options import SITE, SiteFolder


def init(
    folder: SiteFolder = SITE,
    door: Annotated[
        list[str] | None, typer.Option(help="A door's name; repeat it for more. [default: front]")
    ] = None,
    simulated: Annotated[
        bool, typer.Option(help="Simulate the locks, and take samples from folders.")
    ] = False,
    timezone: Annotated[str | None, typer.Option(help="For schedules. [default: this machine's]")] = None,
) -> None:
    """Make a site: settings, keys and database. Run it again after adding a door or a sensor."""
    import tomli_w
    import tzlocal

    from doorward.bus.errors import Problem
    from doorward.services.registry.database import open_database
    from doorward.shared.provision import provision
    from doorward.shared.settings import Settings
    from doorward.shared.site import Site

    site = Site(folder)
    if not site.settings_path.exists():
        doors = {name: _door(name, number, simulated) for number, name in enumerate(door or ["front"])}
        chosen: dict[str, Any] = {"format": 1, "timezone": timezone or tzlocal.get_localzone_name() or "UTC"}
        settings = Settings(**chosen, doors=doors)
        # Named, so that a later release's new default cannot strand the people enrolled.
        matchers = {
            modality: {"algorithms": settings.algorithms(modality)} for modality in settings.modalities
        }
        folder.mkdir(parents=True, exist_ok=True)
        site.settings_path.write_text(tomli_w.dumps(chosen | {"matchers": matchers, "doors": doors}), "utf-8")
    elif door or simulated or timezone:
        raise Problem(f"{site.settings_path} exists; edit it, then run `doorward init` with no options")
    provision(site)
    open_database(site.database_path).close()
    print(f"The site is in {folder}. Check its devices in {site.settings_path}, then run:")
    print("  doorward models\n  doorward up" + (f" --site {folder}" if folder != SITE else ""))


def _door(name: str, number: int, simulated: bool) -> dict[str, Any]:
    if simulated:
        sensors = {m: {"source": "files", "folder": f"inbox/{name}/{m}"} for m in ("fingerprint", "face")}
        return {"lock": {"simulated": True}, "sensors": sensors}
    return {
        "lock": {"port": f"/dev/ttyACM{number}"},
        "sensors": {
            "fingerprint": {"source": "uart", "port": f"/dev/ttyUSB{number}"},
            "face": {"source": "camera", "device": number},
        },
    }
