"""Checks of what a site keeps on this machine's disk."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from doorward.bus.errors import Problem
from doorward.bus.identity import Directory, ServiceIdentity
from doorward.bus.stored import read_stored
from doorward.ops.certificates.renewal import check_certificates, check_constraints
from doorward.ops.doctor.finding import Finding, check
from doorward.services.console.state import StateFile
from doorward.shared.site.folder import CONSOLE, RESTORE, Site
from doorward.shared.site.plugins import load_screening


def check_keys(site: Site, identities: Sequence[ServiceIdentity]) -> Iterator[Finding]:
    yield (listed := check("directory", partial(_directory, site)))
    if not listed.ok:
        return
    findings = [check(f"key of {identity.name}", partial(_key, site, identity)) for identity in identities]
    secret = [path for kind in ("keys/*", "tls/*.key", "mosquitto/*.key") for path in site.folder.glob(kind)]
    findings += [check("permissions", partial(_is_private, path)) for path in sorted(secret)]
    faults = [finding for finding in findings if not finding.ok]
    yield from faults or [Finding(True, "keys", f"{len(identities)}, listed and private")]
    if CONSOLE in identities:
        yield check("certificates", partial(check_certificates, site))
        if site.authority_path.exists():
            yield check("certificate authority", partial(check_constraints, site))
        yield check("console's state", partial(_console_state, site))


def check_matcher(site: Site, modality: str, name: str) -> str:
    """Checks that an algorithm loads with its models and its calibration."""
    from doorward.shared.matching.tuning import has_outdated_tuning, tuned_algorithm

    algorithm = tuned_algorithm(site, modality, name)
    load_screening(modality, algorithm, throwaway=bool(site.settings.throwaway))
    if has_outdated_tuning(site, modality, algorithm):
        raise Problem(
            "this site's calibration is for another release's scores, so it counts only where it is stricter than"
            f" the shipped one; on the PC, run `doorward calibrate {modality}`"
        )
    whose = "this site's" if site.has_tuning(modality, name) else "the shipped"
    return f"loads, with {whose} calibration"


def _directory(site: Site) -> str:
    if not site.directory_path.exists():
        raise Problem(f"{site.directory_path} is missing; {RESTORE}")
    if site.directory_path.stat().st_mode & 0o022:
        raise Problem(f"others may add keys to it; run `chmod 644 {site.directory_path}`")
    return f"{len(read_stored(site.directory_path, Directory).parties)} parties"


def _key(site: Site, identity: ServiceIdentity) -> str:
    directory = read_stored(site.directory_path, Directory)
    try:
        party = site.secrets(identity.name).party(identity)
    except ValueError:
        path = site.secrets_path(identity.name)
        raise Problem(f"{path} is damaged; delete it, and restore a backup") from None
    if party.signing_key in directory.revoked:
        raise Problem("it was revoked; make the door a new bundle, or take it out of the settings")
    if directory.parties.get(identity.name) != party:
        raise Problem("the directory does not list it as the settings call for; run `doorward init`")
    return "listed"


def _console_state(site: Site) -> str:
    state = StateFile(site).read()
    return (
        f"{'a' if state.has_administrator() else 'no'} password is set; paired screens: {len(state.screens)};"
        f" operators: {len(state.logins)}; API tokens: {len(state.tokens)}"
    )


def _is_private(path: Path) -> str:
    if path.is_file() and path.stat().st_mode & 0o077:
        raise Problem(f"others may read or change a key; run `chmod 600 {path}`")
    return "private"
