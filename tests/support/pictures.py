"""Hosts of a shop's pictures, on loopback."""

import base64
import ssl
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.servers import in_a_thread

ONE_PIXEL = base64.b64decode("R0lGODlhAQABAIAAAAUEBAAAACwAAAAAAQABAAACAkQBADs=")


def certified(folder):
    """A server's TLS context, with a certificate that it has signed itself."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=127.0.0.1")
    now = datetime.now(UTC)
    certificate = x509.CertificateBuilder(
        issuer_name=name,
        subject_name=name,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=1),
    ).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file = folder / "pictures.pem"
    file.write_bytes(private + certificate.public_bytes(pem))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context


def serving_pictures(*, tls=None, wants_referer=False):
    """A context that runs a server, which has its address in `root`, and keeps each request's headers in `received`."""

    class Pictures(BaseHTTPRequestHandler):
        def do_GET(self):
            server.received.append(self.headers)
            if wants_referer and not self.headers["Referer"]:
                self.send_error(HTTPStatus.FORBIDDEN)
                return
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", "image/gif")
            self.send_header("Content-Length", str(len(ONE_PIXEL)))
            self.end_headers()
            self.wfile.write(ONE_PIXEL)

        def log_message(self, *arguments):
            """Logs nothing."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Pictures)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.received = []
    server.root = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    return in_a_thread(server)
