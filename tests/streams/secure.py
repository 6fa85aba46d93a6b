"""A local broker with SCRAM over TLS, and the client properties that sign in to it."""

import ipaddress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from evenmatch.streams.broker import LocalBroker, ScramListener
from evenmatch.streams.broker.runtime import LOOPBACK

PASSWORD = "correct-horse"
# The plaintext listener stays open to everyone, for the nodes themselves and to set the ACLs.
WITH_ACLS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
}


class SecureBroker(LocalBroker):
    """`address` is plaintext and `secure_address` is not. Every user's password is PASSWORD."""

    def __init__(self, folder, users=("evenmatch",), properties=None):
        key, certificate = self_signed()
        self.ca_file = folder / "ca.pem"
        self.ca_file.write_bytes(certificate)
        (folder / "broker.pem").write_bytes(key + certificate)
        listener = ScramListener(folder / "broker.pem", dict.fromkeys(users, PASSWORD))
        self.secure_address = listener.address
        super().__init__(properties=properties, scram=listener)

    def client_properties(self, user="evenmatch"):
        return {
            "security.protocol": "SASL_SSL",
            "sasl.mechanism": "SCRAM-SHA-512",
            "sasl.username": user,
            "sasl.password": PASSWORD,
            "ssl.ca.location": str(self.ca_file),
        }


def self_signed():
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "test broker")])
    hosts = [x509.IPAddress(ipaddress.ip_address(LOOPBACK)), x509.DNSName("localhost")]
    now, day = datetime.now(UTC), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return private, certificate.public_bytes(pem)
