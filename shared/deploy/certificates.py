"""The site's own certificate authority, and the certificates of its broker and console."""

import ipaddress
import socket
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from doorward.bus.errors import Problem
from doorward.bus.messages import new_token
from doorward.bus.stored import write_stored
from doorward.shared.deploy.first_settings import HOST_NAME, checked_host
from doorward.shared.site import Site

AUTHORITY_LIFE = timedelta(days=30 * 365)
BROKER_LIFE = timedelta(days=20 * 365)
"""Doors must not stop on a date that nobody remembers."""
CONSOLE_LIFE = timedelta(days=820)
"""Apple's devices refuse more than 825 days."""
RENEW_WITHIN = timedelta(days=365)
CLOCK_SLACK = timedelta(days=2)


class Authority:
    """Made on first use."""

    def __init__(self, site: Site) -> None:
        self._key_path = site.folder / "keys" / "authority.key"
        if not site.authority_path.exists():
            key = ec.generate_private_key(ec.SECP256R1())
            # Browsers confuse two authorities of one name.
            name = _name(f"doorward site {new_token()[:8]}")
            draft = (
                _draft(name, name, key, key, AUTHORITY_LIFE)
                .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
                .add_extension(_usage(signs_certificates=True), critical=True)
            )
            _save(draft.sign(key, hashes.SHA256()), key, site.authority_path, self._key_path)
        self._certificate = _read(site.authority_path)

    def certify(self, path: Path, hosts: Iterable[str], life: timedelta) -> None:
        """Writes `path` and the key beside it, unless they already serve these hosts for a year more."""
        names = [_host(host) for host in dict.fromkeys(hosts)]
        if path.exists() and path.with_suffix(".key").exists() and self._serves(_read(path), names):
            return
        signer, key = self._key(), ec.generate_private_key(ec.SECP256R1())
        draft = (
            _draft(_name(f"doorward {path.stem}"), self._certificate.subject, key, signer, life)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(_usage(signs_certificates=False), critical=True)
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
        )
        _save(draft.sign(signer, hashes.SHA256()), key, path, path.with_suffix(".key"))

    def _serves(self, certificate: x509.Certificate, names: list[x509.GeneralName]) -> bool:
        listed = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return (
            certificate.issuer == self._certificate.subject
            and set(names) <= set(listed)
            and certificate.not_valid_after_utc > datetime.now(UTC) + RENEW_WITHIN
        )

    def _key(self) -> ec.EllipticCurvePrivateKey:
        try:
            key = load_pem_private_key(self._key_path.read_bytes(), None)
        except (FileNotFoundError, ValueError):
            key = None
        if not isinstance(key, ec.EllipticCurvePrivateKey):
            raise Problem(
                f"{self._key_path} is missing or damaged; restore it, or delete tls/authority.crt"
                " and make each door's bundle again"
            )
        return key


def machine_names() -> list[str]:
    """What a browser on the local network may call this machine."""
    name = socket.gethostname().lower()
    cards = psutil.net_if_addrs().values()
    addresses = [entry.address for card in cards for entry in card if entry.family == socket.AF_INET]
    names = [name, f"{name.partition('.')[0]}.local"] if HOST_NAME.fullmatch(name) else []
    return ["localhost", *names, *addresses]


def _draft(
    subject: x509.Name,
    issuer: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    signer: ec.EllipticCurvePrivateKey,
    life: timedelta,
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - CLOCK_SLACK
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(start + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(
            x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), critical=False
        )
    )


def _usage(*, signs_certificates: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=signs_certificates,
        crl_sign=signs_certificates,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(checked_host(host))


def _read(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except ValueError:
        raise Problem(f"{path}: not a certificate; restore it, or delete it to have a new one made") from None


def _save(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey, path: Path, key_path: Path) -> None:
    write_stored(key_path, key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    write_stored(path, certificate.public_bytes(Encoding.PEM), mode=0o644)
