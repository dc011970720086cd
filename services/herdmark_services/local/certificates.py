"""The local broker's TLS. The authority is made once, because every edge file holds a copy of it."""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from herdmark.stores.objects import write_whole

Key = ec.EllipticCurvePrivateKey
SIGNS_CERTIFICATES = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


def issue(folder: Path, hosts: set[str]) -> None:
    """Leaves the authority's certificate in ca.pem, and the broker's key and certificate in broker.pem."""
    if not (folder / "ca.pem").exists():
        key = ec.generate_private_key(ec.SECP256R1())
        write_whole(folder / "ca.key", _pem(key))
        extensions = (x509.BasicConstraints(ca=True, path_length=0), SIGNS_CERTIFICATES)
        write_whole(folder / "ca.pem", _certificate("herdmark authority", key, key, *extensions))
    authority = serialization.load_pem_private_key((folder / "ca.key").read_bytes(), None)
    assert isinstance(authority, Key)
    key = ec.generate_private_key(ec.SECP256R1())
    names = x509.SubjectAlternativeName(map(_host, sorted(hosts)))
    write_whole(folder / "broker.pem", _pem(key) + _certificate("herdmark broker", key, authority, names))


def _certificate(name: str, key: Key, authority: Key, *extensions: x509.ExtensionType) -> bytes:
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=herdmark authority"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),  # A box with no clock connects to learn the time.
        not_valid_after=datetime.now(UTC) + timedelta(days=20 * 365),
    )
    identifiers = (
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()),
    )
    for extension in (*extensions, *identifiers):
        builder = builder.add_extension(
            extension, isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
        )
    return builder.sign(authority, hashes.SHA256()).public_bytes(Encoding.PEM)


def _host(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _pem(key: Key) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
