"""Streamlit's own login, against a scripted identity provider."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey
from playwright.sync_api import expect

from tests.support.app import COMMAND, bloatscope, free_port, served
from tests.support.runs import ROOT

TOKEN = "a-token-for-this-test"


class Provider(BaseHTTPRequestHandler):
    """Signs in whoever `server.email` names, without asking."""

    def do_GET(self):
        path, query = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
        if path == "/authorize":
            self.server.nonce = query["nonce"]
            self.send_response(302)
            self.send_header("location", f"{query['redirect_uri']}?{urlencode({'code': 'c', 'state': query['state']})}")
            self.end_headers()
        elif path == "/keys":
            self.answer({"keys": [self.server.key.as_dict(private=False)]})
        else:
            paths = {"issuer": "", "authorization_endpoint": "/authorize", "token_endpoint": "/t", "jwks_uri": "/keys"}
            self.answer({key: self.server.url + path for key, path in paths.items()})

    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        claims = {"iss": self.server.url, "aud": "app", "sub": "1", "email": self.server.email}
        claims |= {"nonce": self.server.nonce, "iat": int(time.time()), "exp": int(time.time()) + 600}
        identity = jwt.encode({"alg": "RS256", "kid": "k"}, claims, self.server.key)
        self.answer({"access_token": "a", "token_type": "Bearer", "id_token": identity})

    def answer(self, body):
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.url, server.key = f"http://127.0.0.1:{server.server_port}", RSAKey.generate_key(2048, {"kid": "k"})
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_only_listed_accounts_get_past_the_login(store, provider, page, tmp_path):
    url = f"http://127.0.0.1:{(port := free_port())}"
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "secrets.toml").write_text(
        f'[auth]\nredirect_uri = "{url}/oauth2callback"\ncookie_secret = "{"c" * 40}"\n'
        f'client_id = "app"\nclient_secret = "s"\nserver_metadata_url = "{provider.url}/metadata"\n'
    )
    env = {"BLOATSCOPE_LOGIN": "@team.example", "BLOATSCOPE_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}
    env |= {"PYTHONPATH": str(ROOT)} if "-m" in COMMAND else {}
    with served([*COMMAND, "serve", "--port", str(port)], f"{url}/_stcore/health", env, cwd=tmp_path):
        bearer = {"authorization": f"Bearer {TOKEN}"}
        assert page.request.post(f"{url}/v1/traces", data={"resourceSpans": []}, headers=bearer).status == 200
        assert page.request.get(url, headers=bearer).status == 401

        provider.email = "visitor@other.example"
        page.goto(url)
        page.get_by_role("link", name="Sign in").click()
        expect(page.get_by_text("visitor@other.example may not use this server")).to_be_visible()
        assert page.request.get(f"{url}/media/report.html").status == 403

        provider.email = "member@team.example"
        page.get_by_role("link", name="Sign out").click()
        page.get_by_role("link", name="Sign in").click()
        expect(page).to_have_title("Runs · Bloatscope")


def test_a_login_that_is_not_set_up_is_refused(store, tmp_path):
    done = bloatscope("serve", "--port", free_port(), env={"BLOATSCOPE_LOGIN": "*", "HOME": str(tmp_path)})
    assert (done.returncode, "secrets.toml" in done.stderr) == (1, True)
