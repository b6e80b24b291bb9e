import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.redaction import Redactor, mask_credentials

HEX = "4c1d7e90ab35f2681d0c9e7b5a3f8d26"
MIXED = "q7Lm2Xv9Rt4Bz8Kd1Wn6Hs3Jc5Yf0Ga7Pe2Ui9Oo"
PEM = "-----{} RSA PRIVATE" + " KEY-----"
SECRETS = [
    *((form, HEX) for form in ("authorization: bearer {}", 'API_KEY    = "{}"', "AZURE_OPENAI_KEY={}")),
    *((form, HEX) for form in ("AWS_SESSION_TOKEN={}", "x-api-key: {}", "Ocp-Apim-Subscription-Key: {}")),
    *((form, HEX) for form in ("tool --api-key {} run", 'os.environ["SERVICE_TOKEN"] = "{}"', "My API key is {}.")),
    ("AccountName=shop;AccountKey={};EndpointSuffix=example.net", MIXED + "+/=="),
    ("https://example.com/a?sv=1&sig={}&se=2", MIXED),
    ("Cookie: session={}; theme=dark", MIXED),
    ("Authorization: Basic {}", "dXNlcjpwYXNzd29yZA=="),
    ("api_key: str = '{}'", MIXED),
    ("redis://:{}@cache", "n0tSoSecret"),
    ("postgres://app:{}@db/orders", "p@ss-w0rd"),
    ("DB_PASSWORD={}", "Tq4!zR7#bN2$kW"),
    ("export PGPASSWORD={} && psql", "swordfish"),
    ("Server=db;Pwd={};Encrypt=yes", "Tq4!zR7"),
    ("  password: {}\n  port: 5432", "hunter22"),
    ('{{"password": "{}"}}', "tall green lamp"),
    ("<password>{}</password>", "Tq4!zR7"),
    ("- name: DB_PASS\n  value: {}", "Tq4!zR7"),
    ("mysql -u root -p{} shop", "Tq4!zR7"),
    ("my password is {}, thanks", "Autumn2031"),
    (f"  1→{PEM.format('BEGIN')}\n  2→{{}}\n  3→Zm9v\n  4→{PEM.format('END')}", MIXED),
    (f"id_rsa:1:{PEM.format('BEGIN')}\nid_rsa:2:{MIXED[::-1]}\nid_rsa:3:{{}}", MIXED),
    # Only the maintained rules know these.
    ("é € {}", "lin_api_" + MIXED),
    ("keys:\n{}", "shpat_" + HEX),
]


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_ordinary_secrets_are_masked_also_inside_json(form, secret):
    text = form.format(secret)
    masked = mask_credentials(text)
    in_json = json.loads(json.loads(mask_credentials(json.dumps({"a": json.dumps(text), "b": 1})))["a"])
    for result in (masked, in_json):
        assert secret[:6] not in result and secret[-5:] not in result and "[redacted-" in result
    assert mask_credentials(masked) == masked


def test_only_the_secret_goes():
    masked = mask_credentials(f"Server=db;Password=Tq4!zR7;Encrypt=yes\n?token={HEX}&page=2")
    assert re.sub(r"\[redacted-...\]", "#", masked) == "Server=db;Password=#;Encrypt=yes\n?token=#&page=2"


@pytest.mark.parametrize(
    "text",
    [
        "password = form.cleaned_data['password1']",
        "login(user, password=password2)",
        "def check(password: str, token: Optional[str]) -> bool:",
        'secret = input("Password: ") or ask("Again: ")',
        "DB_PASSWORD=${DB_PASSWORD} API_KEY=<your-key> PWD=/home/app",
        "postgres://app:${PASSWORD}@db",
        f'{{"next_page_token": "{MIXED}", "cache_key": "{HEX}", "key": "{HEX}", "signature": "{MIXED}"}}',
        '{"password": {"type": "string"}, "max_token": 128000, "secret": 123456789}',
        "SSH_PRIVATE_KEY=/home/app/.ssh/id_ed25519",
        f"commit {HEX}",
        f"{MIXED * 3}-sk-{MIXED * 3}",
        f"if line.startswith('{PEM.format('BEGIN')}'): return True",
    ],
)
def test_code_ids_and_placeholders_are_kept(text):
    assert mask_credentials(text) == text


def test_a_field_is_judged_by_its_name():
    masked = Redactor().json({"password": "swordfish", "x-api-key": HEX, "page_token": HEX, "note": "swordfish"})
    assert [value.startswith("[redacted-") for value in masked.values()] == [True, True, False, False]
    assert Redactor().json(masked) == masked


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(
        st.sampled_from([*(form.format(s) for form, s in SECRETS), *" \n\"'\\=:@é", "password", "1234"]), max_size=6
    ),
    st.lists(st.sampled_from([r"\d+", r"[a-z]{3}", r"PIN (?P<secret>\S+)", r"=.*"]), max_size=2),
)
def test_masking_twice_changes_nothing_and_json_stays_json(parts, patterns):
    masked = Redactor(patterns).text(text := "".join(parts))
    assert Redactor(patterns).text(masked) == masked
    assert json.loads(mask_credentials(json.dumps({"a": text, "b": [text, 1]})))["b"][1] == 1
