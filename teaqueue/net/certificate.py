"""The key and certificate that a token stands for. Slow to import, so tls.py caches the result."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt


def derive_pem(token: bytes) -> bytes:
    """Every field is fixed and Ed25519 signs without randomness, so all hosts get the same bytes."""
    # Anyone who connects sees the public key. scrypt makes it costly to test guesses at a weak token.
    seed = Scrypt(salt=b"teaqueue key 1", length=32, n=2**14, r=8, p=1).derive(token)
    key = Ed25519PrivateKey.from_private_bytes(seed)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "teaqueue")])
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=1,
        not_valid_before=datetime(1970, 1, 1, tzinfo=UTC),
        not_valid_after=datetime(9999, 12, 31, 23, 59, 59, tzinfo=UTC),
    ).sign(key, algorithm=None)
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return private + certificate.public_bytes(pem)
