"""A small OpenID Connect provider on a free loopback port. It signs in whoever `claims` names."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import RSAKey


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = RSAKey.generate_key(2048, {"kid": "only"})
        self.claims = {}
        self.user_info = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def configure(self, folder):
        """Have a server that starts in this folder trust this provider."""
        (folder / ".streamlit").mkdir(exist_ok=True)
        (folder / ".streamlit/secrets.toml").write_text(
            "[auth]\n"
            'redirect_uri = "http://127.0.0.1:{port}/oauth2callback"\n'
            'cookie_secret = "a secret for this test and no other use"\n'
            'client_id = "desk"\n'
            'client_secret = "shared"\n'
            f'server_metadata_url = "{self.url}/.well-known/openid-configuration"\n'
        )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, url = urlsplit(self.path), self.server.url
        if address.path == "/authorize":
            asked = dict(parse_qsl(address.query))
            # The nonce serves as the code, so nothing need be remembered.
            answer = urlencode({"code": asked["nonce"], "state": asked["state"]})
            self.send_response(302)
            self.send_header("Location", f"{asked['redirect_uri']}?{answer}")
            self.end_headers()
        elif address.path == "/me":
            self.reply(**self.server.user_info)
        elif address.path == "/keys":
            self.reply(keys=[self.server.key.as_dict(private=False)])
        else:
            self.reply(
                issuer=url,
                authorization_endpoint=f"{url}/authorize",
                token_endpoint=f"{url}/token",
                userinfo_endpoint=f"{url}/me",
                jwks_uri=f"{url}/keys",
            )

    def do_POST(self):
        asked = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        now = int(time.time())
        claims = {"iss": self.server.url, "aud": "desk", "sub": "1", "iat": now, "exp": now + 600}
        claims |= {"nonce": asked["code"], **self.server.claims}
        token = jwt.encode({"alg": "RS256", "kid": "only"}, claims, self.server.key)
        self.reply(access_token="unused", token_type="Bearer", id_token=token)

    def reply(self, **body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *message):
        pass
