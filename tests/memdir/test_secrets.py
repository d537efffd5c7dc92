"""Credentials are masked, and data that resembles them is not."""

import html
import json
import random
import reprlib
import string
from urllib.parse import quote, quote_plus

import pandas as pd
import polars as pl
import pytest

from memdir.secrets import environment_secrets, mask_secrets, typed_secrets

RANDOM = "Zq8vK2mX7pL4wR9tY3bN6cF1hJ5dG0sAeUiOoPlMnBvCxZaQwErTy12345u7I8o9"


@pytest.mark.parametrize(
    "assignment",
    [
        "PGPASSWORD=sunshine",
        "DB_PASSWORD_PROD=20240917",
        "DB_PASS=/slash",
        "JUPYTER_TOKEN=correct-horse",
        "OPENAI_API_KEY_2=my-own-key",
        "MAPS_KEY=hunter22",
        f"COSMOS_PRIMARY_KEY={RANDOM}",
        f"AWS_SECRET_ACCESS_KEY=/{RANDOM}",
        f"GITHUB_TOKEN_WORK={RANDOM}",
        "TENANT_KEY=550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_a_secret_variable(assignment):
    name, value = assignment.split("=")
    assert environment_secrets({name: f"{value}\n"}) == [value]


@pytest.mark.parametrize(
    "assignment",
    [
        "SORT_KEY=order_date",
        "PARTITION_KEY=address1",
        "CUSTOMER_KEY=customerId",
        "REPORT_KEY=reports/2024Q1/sales-v2.csv",
        "TOKEN_LIMIT=100000",
        "DAILY_TOKEN=100000",
        "TOKEN_ENCODING=o200k_base",
        "EOS_TOKEN=<|endoftext|>",
        "PASSWORD_POLICY=strict",
        "SECRET_NAME=prod/warehouse1",
        "FIRST_PASS=cleaning",
        "USE_TOKEN=always",
        "GOOGLE_APPLICATION_CREDENTIALS=/home/ana/shop-3f9a8b7c1d2e.json",
        "POSTGRES_PASSWORD=postgres",
        "GRAFANA_PASSWORD=grafana",
    ],
)
def test_a_variable_that_only_looks_secret(assignment):
    assert environment_secrets(dict([assignment.split("=")])) == []


def test_a_short_secret_is_masked_only_where_it_stands_alone():
    known = ["100000", "sunshine", "abc123", ""]
    data = "21000005 0.100000 100000.5 sunshine_hours sunshines ffabc1234"
    assert mask_secrets(data, known) == data
    alone = r"1,{0},2 is {0}. 'a\n{1}' pw%3D{1} 密码{1}是 id_{2}"
    assert mask_secrets(alone.format(*known), known) == alone.format(*["[masked]"] * 3)


@pytest.mark.parametrize(
    "show",
    [
        str,
        repr,
        json.dumps,
        quote,
        quote_plus,
        html.escape,
        lambda text: repr(text.encode()),
        lambda text: repr([json.dumps({"a": text})]),
        lambda text: pd.Series([text]).to_json(),
    ],
)
@pytest.mark.parametrize("secret", ["Zq8\\nv/K2m", "Zq8'é \"&\tK2m", "Zq8'K2m"])
def test_a_known_secret_is_masked_however_it_is_written(show, secret):
    masked = mask_secrets(show(f'"x={secret}'), [secret])
    assert "[masked]" in masked and "Zq8" not in masked and "K2m" not in masked


@pytest.mark.parametrize(
    "show",
    [
        lambda text: repr(pd.DataFrame({"a": [text, f"Bearer {text}"], "b": 1})),
        lambda text: repr(pl.DataFrame({"a": [text]})),
        lambda text: repr(pl.Series([text])),
        reprlib.repr,
        lambda text: reprlib.repr(f"a long text that ends in {text}"),
    ],
)
@pytest.mark.parametrize("secret", [RANDOM, f"Zq8\\{RANDOM}", f"Zq8 is my {RANDOM}"])
def test_a_known_secret_is_masked_when_cut_short(show, secret):
    masked = mask_secrets(show(secret), [secret])
    assert "[masked]" in masked and "Zq8" not in masked and "u7I8" not in masked


def test_other_text_beside_an_ellipsis_is_left():
    text = 'print("Loading...") Zq8v... 1  ...  2 … ......'
    assert mask_secrets(text, [RANDOM, 'print("Loading the wages")']) == text


@pytest.mark.parametrize(
    ("prefix", "length", "alphabet"),
    [
        ("sk-ant-api03-", 95, f"{string.ascii_letters}{string.digits}-_"),
        ("sk-", 32, "0123456789abcdef"),
        ("sk_live_", 24, string.ascii_letters + string.digits),
        ("AKIA", 16, f"{string.ascii_uppercase}234567"),
        ("ASIA", 16, f"{string.ascii_uppercase}234567"),
        ("AIza", 35, f"{string.ascii_letters}{string.digits}-_"),
        ("ghp_", 36, string.ascii_letters + string.digits),
        ("glpat-", 20, f"{string.ascii_letters}{string.digits}-_"),
        ("hf_", 34, string.ascii_letters),
    ],
)
def test_keys_of_known_shapes(prefix, length, alphabet):
    draw = random.Random(0)
    keys = [prefix + "".join(draw.choices(alphabet, k=length)) for _ in range(200)]
    assert mask_secrets(repr("\n".join(keys))) == repr("\n".join(["[masked]"] * 200))
    assert keys[0][:12] not in mask_secrets(repr(pl.Series(keys[:1])))


@pytest.mark.parametrize(
    "password",
    ["a/b", "12/b", "p@ss", "p@ss/word", "a#b?c=d", "it's", 'a"b', "a{b", "a:b", "%40x", "$ecret1"],
)
def test_a_password_in_a_url(password):
    text = "('postgresql+psycopg://me@corp:{}@db.example.com/sales?by=a@b','ana@example.com')"
    assert mask_secrets(text.format(password)) == text.format("[masked]")


def test_a_password_in_a_url_that_is_cut_short():
    assert "Zq8" not in mask_secrets(repr(pd.Series([f"redis://:{RANDOM}@cache"])))


@pytest.mark.parametrize(
    "text",
    [
        "sk-sales-2024-01-01-to-2024-03-31.csv sk-salesReport-2024Q1-final2-20240101T1200",
        "sk-sales-export-3f9a8b7c1d2e.parquet sk-your-api-key-goes-here-123",
        "ASIAPACIFICREGION001 ASIAPACIFICREGIONALS ASIA2024Q1SALES00001",
        "sk_test_predictions_by_region hf_datasetsDownloadManagerConfiguration",
        f"ghp_{'x' * 36} sk-ant-api03-{'X' * 40} xoxb-your-bot-token",
        "postgresql://%s:%s@%s mysql://%(user)s:%(pw)s@h mysql://user:password@host",
        "a://{u}:{quote(pw)}@h a://u:${PW}@h a://u:$PGPASS@h a://u:<password>@h a://u:***@h",
        "'a://u:'+pw+'@h' f'http://{host}:{port}/user/ana@example.com'",
        "http://localhost:8888/user/ana@example.com https://host:443/@scope http://[::1]:80/a@b",
        "http://host:80,ana@example.com postgres://db:5432/sales?user=a@b http://host:8888/la...",
        '{"u":"http://host:80","e":"ana@example.com"}',
        "It starts with -----BEGIN PRIVATE KEY----- and then comes the key, in 64 columns",
        'f"-----BEGIN PRIVATE KEY-----\\n{body}\\n-----END PRIVATE KEY-----"',
        f"-----BEGIN PUBLIC KEY-----\n{RANDOM}\n-----END PUBLIC KEY-----",
    ],
)
def test_what_only_looks_like_a_credential(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize("show", [str, repr, lambda text: repr(text.encode().splitlines())])
@pytest.mark.parametrize(
    ("kind", "headers"),
    [
        ("RSA PRIVATE KEY", "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B2C3D\n\n"),
        ("ENCRYPTED PRIVATE KEY", ""),
        ("OPENSSH PRIVATE KEY", ""),
        ("PGP PRIVATE KEY BLOCK", "Version: GnuPG v2.0.22 (GNU/Linux)\nComment: a-b <a@b.c>\n\n"),
    ],
)
def test_a_private_key_whole_or_only_its_start(show, kind, headers):
    start = f"-----BEGIN {kind}-----\n{headers}{RANDOM}\n{RANDOM}\n"
    for key in (start, f"{start}Zq8=\n-----END {kind}-----\n"):
        masked = mask_secrets(show(f"before\n{key}Total 42"))
        assert masked == show("before\n[masked]\nTotal 42")


@pytest.mark.parametrize(
    "code",
    [
        'snowflake.connector.connect(user="ana", password="{}", account="shop")',
        "DB_PASSWORD = '{}'\r\n",
        "pwd: str = '{}'",
        'config = {{"host": "db", "password": "{}"}}',
        "os.environ['PGPASSWORD'] = '{}'",
        'psycopg.connect("host=db user=ana password={} dbname=shop")',
        'psycopg.connect("password={} host=db")',
        'pyodbc.connect("DRIVER={{SQL Server}};UID=ana;PWD={};Encrypt=yes")',
        '"Server=db; Password={}; User Id=ana"',
        'url = "jdbc:postgresql://db/shop?user=ana&password={}&ssl=true"',
        "%env DB_PASSWORD={}",
        "%env DB_PASSWORD {}",
        "!mysql --user=ana --password={} shop",
        "%%sql\nATTACH 'host=db password={}' AS shop (TYPE postgres)",
    ],
)
@pytest.mark.parametrize("password", ["hunter22", "Summer2026", "a$b!c#d", "contraseña7"])
def test_a_password_that_code_spells_out(code, password):
    assert typed_secrets(code.format(password)) == [password]


@pytest.mark.parametrize("code", ["connect(password='{}')", "os.environ['DB_PASSWORD'] = '{}'"])
@pytest.mark.parametrize("password", ["Ab3(x9!q", "Ab3[x9!q", "/x9!qAb3"])
def test_a_quoted_password_that_resembles_code_or_a_path(code, password):
    assert typed_secrets(code.format(password)) == [password]


@pytest.mark.parametrize("code", ["Client(api_key='{}')", "token = '{}'", "'/v1?apikey={}&q=1'"])
def test_a_key_that_code_spells_out(code):
    assert typed_secrets(code.format(RANDOM)) == [RANDOM]


@pytest.mark.parametrize(
    "code",
    [
        "connect(user=name, password=db_password)",
        "connect(\n    user=name,\n    password=secret_from_vault,\n)",
        "connect(password=os.environ['DB_PASSWORD'])",
        "x = 1; password=getpass.getpass()",
        "if ready: password=from_vault",
        'connect(password=getpass("Password:"),user="analyst")',
        'dsn = "user=ana;PWD="+password+";Encrypt=yes"',
        'dsn = f"host=db password={password} user=ana"',
        'dsn = "host=db password=%(password)s"',
        "connect(password='<your-password>', other_password='your_password')",
        "connect(user='postgres', password='postgres')",
        "df.astype({'password': 'string'})",
        "df.rename(columns={'password': 'Passwort'})",
        "df[df.password == 'dragon12']",
        "password_column = 'pw_hash2'",
        "column_password = 'password_hash'",
        "pwd = '/home/ana/sales'",
        "token = 'running'",
        "df.sort_values(key='region2')",
        "pd.read_hdf('a.h5', key='sales2024Q1_v2')",
        f"bucket.get(Key='exports/{RANDOM}.csv', cache_key='{RANDOM[:5]}')",
        "passenger = 'Braund1', passes = 'nine99'",
    ],
)
def test_code_that_only_seems_to_spell_out_a_credential(code):
    assert typed_secrets(code) == []
