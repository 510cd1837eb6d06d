"""Which services belong on this machine."""

from typing import Literal

from pydantic import BaseModel

from doorward.bus.errors import Problem
from doorward.bus.identity import ServiceIdentity
from doorward.bus.messages import Slug
from doorward.bus.reports import BundleDigest
from doorward.bus.stored import read_stored, write_stored
from doorward.shared.site.folder import Site
from doorward.shared.site.units import Unit, units_of

FILE = "placement.json"
STANDBY_BROKER = Unit("broker", of_standby=True)


class Bundled(BaseModel):
    """What the site remembers of a door's bundles."""

    digest: BundleDigest
    """Of the last one made."""
    offline_hours: float
    """The most that any has had since the door was last revoked, as its Pi may still hold that one."""


class Placement(BaseModel):
    format: Literal[1] = 1
    bundle_of: Slug | None = None
    """Set in a bundle, which runs this door and nothing else."""
    away: frozenset[Slug] = frozenset()
    """Doors that were bundled or revoked."""
    bundled: dict[Slug, Bundled] = {}


def read_placement(site: Site) -> Placement:
    path = site.folder / FILE
    return read_stored(path, Placement) if path.exists() else Placement()


def write_placement(site: Site, placement: Placement) -> None:
    write_stored(site.folder / FILE, placement, mode=0o644)


def is_bundle(site: Site) -> bool:
    return read_placement(site).bundle_of is not None


def refuse_lookalike(site: Site) -> None:
    """A key's folder and a standby's look like a site, but neither can be run or managed as one."""
    if site.service_key_path.exists():
        raise Problem(f"{site.folder} holds only a key to a site; run this where the site was made")
    if site.settings.standby:
        raise Problem(
            f"{site.folder} is a door's standby; give --site the folder of the bundle that holds it"
        )
    refuse_mixture(site)


def refuse_mixture(site: Site) -> None:
    """A bundle that was copied over the wrong folder would work one door's lock by another door's rules."""
    door = read_placement(site).bundle_of
    if not door or site.settings.standby:
        return
    if site.storage_key_path.exists():
        raise Problem(
            f"the bundle of {door} was copied over the site in {site.folder}, and replaced its settings and"
            " directory; keep that folder, and `doorward restore` a backup into a new one"
        )
    keys = site.secrets_path("door-actuator.*")
    if others := sorted({path.stem.partition(".")[2] for path in keys.parent.glob(keys.name)} - {door}):
        raise Problem(
            f"{site.folder} mixes the bundles of {door} and {others[0]}; copy the bundle of the door that is"
            f" wired here over it, and delete the files in {keys.parent} that name the other door"
        )


def require_standby(bundle: Site) -> None:
    if is_bundle(bundle) and bundle.wants_standby and not bundle.standby:
        raise Problem(f"{bundle.folder} lacks its standby folder; make the bundle again, and copy all of it")


def standby_units(site: Site) -> list[Unit]:
    """The processes with which a bundle's door decides alone, if it may."""
    standby = site.standby
    return [STANDBY_BROKER, *units_of(standby, *standby.identities())] if standby else []


def local_identities(site: Site) -> list[ServiceIdentity]:
    placement = read_placement(site)
    if placement.bundle_of:
        return site.door_identities(site.door(placement.bundle_of))
    return [identity for identity in site.identities() if identity.door not in placement.away]
