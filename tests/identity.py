"""An OpenID provider on loopback, which stands in for a hosted one.

It has discovery, a key set, dynamic registration, and the code flow with PKCE, in which `person` agrees at once.
"""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa


class IdentityProvider:
    """Use as `with IdentityProvider() as provider:`, and send `provider.token("li", tenant="acme", roles=[...])`.

    Attributes:
        issuer: Its URL.
        audience: The `aud` of its tokens, unless a client names a resource.
        person: The claims of whoever signs in through the code flow.
        asked: The paths that it was asked for.
        is_down: Whether it answers 503.
    """

    def __init__(self, audience="tools"):
        self.audience, self.person = audience, {"sub": "li"}
        self.asked, self.is_down = [], False
        self._grants = {}
        self.rotate()

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.provider = self
        self.issuer = f"http://127.0.0.1:{self._server.server_port}/realm"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def rotate(self):
        """Sign with a new key, and withdraw the old one."""
        self.key, self.key_id = rsa.generate_private_key(65537, 2048), secrets.token_hex(4)

    def token(self, sub="li", **claims):
        """A signed access token. A claim that is None is left out."""
        now = int(time.time())
        claims = {"iss": self.issuer, "aud": self.audience, "sub": sub, "iat": now, "exp": now + 3600} | claims
        given = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode(given, self.key, "RS256", {"kid": self.key_id})

    def answer(self, path, given):
        """The status, the JSON body and the headers."""
        self.asked.append(path)
        match None if self.is_down else path.removeprefix("/realm"):
            case "/.well-known/openid-configuration":
                paths = {"jwks_uri": "keys", "authorization_endpoint": "authorize", "token_endpoint": "token"}
                paths["registration_endpoint"] = "register"
                document = {name: f"{self.issuer}/{each}" for name, each in paths.items()}
                document |= {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
                return 200, document | {"issuer": self.issuer}, {}
            case "/keys":
                key = jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
                return 200, {"keys": [key | {"kid": self.key_id, "use": "sig", "alg": "RS256"}]}, {}
            case "/register":
                return 201, given | {"client_id": secrets.token_hex(4)}, {}
            case "/authorize":
                code = secrets.token_hex(8)
                self._grants[code] = given
                back = urlencode({"code": code, "state": given["state"]})
                return 302, {}, {"Location": f"{given['redirect_uri']}?{back}"}
            case "/token":
                grant = self._grants.pop(given.get("code"), {})
                proof = base64.urlsafe_b64encode(hashlib.sha256(given.get("code_verifier", "").encode()).digest())
                if proof.decode().rstrip("=") != grant.get("code_challenge"):
                    return 400, {"error": "invalid_grant"}, {}
                token = self.token(**self.person, aud=grant.get("resource", self.audience), scope=grant.get("scope"))
                return 200, {"access_token": token, "token_type": "Bearer", "expires_in": 3600}, {}
        return 503 if self.is_down else 404, {}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        given = json.loads(body) if body.startswith("{") else dict(parse_qsl(body or url.query))
        status, data, headers = self.server.provider.answer(url.path, given)
        self.send_response(status)
        for name, value in (headers | {"Content-Type": "application/json"}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(json.dumps(data).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass
