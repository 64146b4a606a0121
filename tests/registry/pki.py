"""A private CA, one certificate for loopback, and registry tokens signed with its key."""

import base64
import datetime
import ipaddress
import json
import ssl
import time

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

ISSUER, SERVICE = "test-issuer", "test-registry"


class Pki:
    def __init__(self, folder):
        self.ca_file, self.cert_file, self.key_file = (folder / n for n in ("ca.pem", "cert.pem", "key.pem"))
        ca_key, self._key = (rsa.generate_private_key(65537, 2048) for _ in range(2))
        names = [x509.IPAddress(ipaddress.ip_address("127.0.0.1")), x509.DNSName("registry.test")]
        ca = _certificate("ca", ca_key, ca_key, x509.BasicConstraints(ca=True, path_length=None))
        self._cert = _certificate("registry", self._key, ca_key, x509.SubjectAlternativeName(names))
        pem = serialization.Encoding.PEM
        self.ca_file.write_bytes(ca.public_bytes(pem))
        self.cert_file.write_bytes(self._cert.public_bytes(pem))
        self.key_file.write_bytes(
            self._key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )

    def server_context(self, client_certificates=False):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.cert_file, self.key_file)
        if client_certificates:
            context.load_verify_locations(self.ca_file)
            context.verify_mode = ssl.CERT_REQUIRED
        return context

    def token(self, repositories):
        chain = [base64.b64encode(self._cert.public_bytes(serialization.Encoding.DER)).decode()]
        now_s = int(time.time())
        access = [{"type": "repository", "name": name, "actions": ["pull"]} for name in repositories]
        claims = {"iss": ISSUER, "aud": SERVICE, "nbf": now_s - 60, "exp": now_s + 600, "access": access}
        parts = ({"typ": "JWT", "alg": "RS256", "x5c": chain}, claims)
        signed = b".".join(_encode(json.dumps(part).encode()) for part in parts)
        return (signed + b"." + _encode(self._key.sign(signed, padding.PKCS1v15(), hashes.SHA256()))).decode()


def _encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def _certificate(name, key, ca_key, extension):
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    return (
        x509.CertificateBuilder()
        .subject_name(x509.Name.from_rfc4514_string(f"CN={name}"))
        .issuer_name(x509.Name.from_rfc4514_string("CN=ca"))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - day)
        .not_valid_after(now + day)
        .add_extension(extension, critical=False)
        .sign(ca_key, hashes.SHA256())
    )
