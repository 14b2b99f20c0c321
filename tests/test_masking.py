"""What the masker takes out of text and files, and what it leaves alone."""

import base64
import bz2
import gzip
import io
import json
import lzma
import os
import random
import string
import tarfile
import zipfile
import zlib
from pathlib import Path
from urllib.parse import quote, quote_plus
from xml.sax.saxutils import escape

import pytest

from gkgate.base.errors import GkError
from gkgate.masking import Masker, attachments

NOWHERE = Path("/work/app")
SECRET = 'made up&"9x/Lq+é7'
TOKEN = "Zq7Lm2Xv9Rt4Kp8Wn3Bd"


def masker(strict=False, **environment):
    return Masker(NOWHERE, environment, strict)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("postgres://app:s3cret@db/x", "postgres://app:***@db/x"),
        ("redis://:made/up@db/0 mongodb://app:p@ss9@db/x", "redis://:***@db/0 mongodb://app:***@db/x"),
        (f"https://{'ab12' * 10}@host/x.git", "https://***@host/x.git"),
        ("https://host/x?token=madeup20a1b2&page=2", "https://host/x?token=***&page=2"),
        ("token_type=bearer&password=madeup99x", "token_type=bearer&password=***"),
        ("Authorization: Bearer abcdef123456", "Authorization: Bearer ***"),
        ("X-Api-Key: madeup24a1b2c3", "X-Api-Key: ***"),
        ("token: xKqZvTnWbRmPdLsGhJcF", "token: ***"),
        ("+ curl -s -u admin:madeup17 https://host", "+ curl -s -u admin:*** https://host"),
        ("deploy --token madeup17a1 --now", "deploy --token *** --now"),
        ("SECRET_KEY=Ab1$made&up!rest", "SECRET_KEY=***"),
        ("DB_PASSWORD=correcthorsebattery", "DB_PASSWORD=***"),
        ('password = "madeup09abc", user = "ann"', 'password = "***", user = "ann"'),
        ('{"clientSecret": "madeup09abc"}', '{"clientSecret": "***"}'),
        ("password=hunter2secret password: required", "password=*** password: required"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----!", "***!"),
        (f"-----BEGIN PRIVATE KEY-----\n{TOKEN}\n{TOKEN}\ncut here", "***\ncut here"),
        ("DB_PASSWORD=swordfish password=hunter2", "DB_PASSWORD=*** password=***"),
        (f"The password is {TOKEN}. **API key:** `{TOKEN}`", "The password is ***. **API key:** `***`"),
        (f"<password>{TOKEN}</password> | token | {TOKEN} |", "<password>***</password> | token | *** |"),
        (f"- name: API_KEY\n  value: {TOKEN}", "- name: API_KEY\n  value: ***"),
        (f"os.environ['API_KEY'] = '{TOKEN}'", "os.environ['API_KEY'] = '***'"),
        (f"Set-Cookie: sid={TOKEN}; Path=/", "Set-Cookie: ***; Path=/"),
        (
            "mysql -u app -pmadeup7 shop; sshpass -p madeup7 ssh",
            "mysql -u app -p*** shop; sshpass -p *** ssh",
        ),
        (f"sent acme_api_{TOKEN}{TOKEN}, 123456789:AA{TOKEN}{TOKEN[:13]}", "sent ***, 123456789:AA***"),
        (base64.b64encode(f"-----BEGIN RSA PRIVATE KEY-----\n{TOKEN}".encode()).decode(), "***"),
        ("key AKIA" + "A" * 16, "key ***"),
        (f'"a\\nghp_{TOKEN}"', '"a\\n***"'),
        (f"ghp_\x1b[1m{TOKEN}\x1b[0m", "***"),
        ("/work/app/a.py /work/application /x/work/app", "./a.py /work/application /x/work/app"),
    ],
)
def test_shapes(text, masked):
    assert masker().mask(text) == masked
    assert not masker().finds_secret(masked)


@pytest.mark.parametrize(
    "text",
    [
        "risk-assessment-of-the-whole-thing, sk-learn-is-not-a-key-at-all, pypi-publish-on-every-release",
        "A key file starts with -----BEGIN PRIVATE KEY----- and is never committed.",
        "token = get_token(user2)  # max_tokens: 8192, api_key=settings.API_KEY",
        "password: ${{ secrets.DB_PASSWORD }} TOKEN=$GITHUB_TOKEN postgres://app:${PASSWORD}@db",
        "http://localhost:8080/@vite/client and https://example.com:443/a?mail=ann@example.com",
        "tests/test_auth.py::test_token_v2 PASSED, test_password::test_sha256_is_used",
        "gk evidence run --key e2e-tests --key py311-lint; cache_key=build2024linux",
        "author: Ann2024x, passed: 12345678 of them, secret_name: prod-db-2",
        "key_ssl_context: ssl.SSLContext",
        "--- PASS: TestParse_v2/case#01 (0.00s)",
        f"cache key: {'ab12' * 10}, integrity sha512-{TOKEN}{TOKEN}",
        "postgres://postgres:postgres@db docker://node:20@sha256:ab12 Authorization: Bearer YOUR_TOKEN",
        "token = self._token2; max_tokens=limits.tokens2; Tokens: 12.5k/200k",
        'minipass: "npm:^7.0.3", path-key: "npm:^4.0.0", authorization: `Bearer ${token}`',
        "the bearer authentication_middleware is slow; the token is AbstractHTTPTokenProviderFactory2",
        "lone \udcff surrogate",
    ],
)
def test_text_with_no_secret_is_left_alone(text):
    assert masker().mask_and_list(text) == (text, [])


@pytest.mark.parametrize("name", ["MAX_THINKING_TOKENS", "DB_PASSWORD", "AUTH_PROVIDER", "ANYTHING"])
@pytest.mark.parametrize(
    "value",
    [
        *("8192", "12", "1.5", "30s", "true", "False", "github", "postgres", "db.example.com:5432"),
        *(
            "10.0.0.1",
            "/run/secrets/db",
            "~/.ssh/id_ed25519",
            "keys/dev.pem",
            "https://example.com/oauth/token",
        ),
    ],
)
def test_ordinary_values_are_left_alone_under_any_name(name, value):
    assert not masker(**{name: value}).finds_secret(f"it is {value} here")


@pytest.mark.parametrize(
    "value",
    [
        "claude-sonnet-4-5-20250929",
        "x86_64-conda-linux-gnu",
        "MyCompanyBillingService",
        "fix the bug",
        "Qwen2.5-Coder-32B-Instruct-Q4_K_M",
        "fix test_sha256_b64_utf8_roundtrip",
        "acme-prod-us-east-1-k8s-s3-v2",
        f"app@sha256:{'ab12' * 16}",
        "mend the token: refresh fails",
    ],
)
def test_names_and_sentences_are_left_alone_under_an_ordinary_name(value):
    assert not masker(ANYTHING=value).finds_secret(value)


@pytest.mark.parametrize(
    ("name", "value", "part"),
    [
        ("DB_PASS", "hunter2", "hunter2"),
        ("DB_PASSWORD", "swordfish", "swordfish"),
        ("PGPASSWORD_PROD", "Sunshine", "Sunshine"),
        ("DBPASS", "hunter2", "hunter2"),
        ("CARD_PIN", "482913", "482913"),
        ("DATABASE_URL", "postgres://app:swordfish@db/x", "swordfish"),
        ("DB", "Server=db;User Id=sa;Password=swordfish;", "swordfish"),
        ("DB", "jdbc:sqlserver://db:1433;user=sa;password=swordfish", "swordfish"),
        ("DB", "app:madeup7@tcp(db:3306)/x", "madeup7"),
        ("JAVA_OPTS", "-Xmx1g -Ddb.password=madeup7", "madeup7"),
        ("CONFIG", '{"password": "made up 7"}', "made up 7"),
        ("BASIC_AUTH", "admin:madeup77", "madeup77"),
        ("API_KEYS", "madeup-one,madeup-two", "madeup-two"),
        ("AUTH_HEADER", "Bearer madeup-77", "madeup-77"),
        ("PASSPHRASE", "correct horse battery", "correct horse battery"),
        ("AWS_SECRET", f"/{TOKEN}/x", f"/{TOKEN}/x"),
        ("SSH_KEY", "first line of it\nsecond line of it", "second line of it"),
        ("MAILER", TOKEN, TOKEN),
        ("MAILER", "HoZyrNjt5fimpApvpoLuxVdi", "HoZyrNjt5fimpApvpoLuxVdi"),
        ("MAILER", "x7$Kq!2m#Vz9&p", "x7$Kq!2m#Vz9&p"),
        ("RPC", f"https://node.example/v3/{TOKEN}", TOKEN),
        ("MAPS", "https://maps.example/?key=madeup-77&v=2", "madeup-77"),
        ("DATABASE_URL", "postgres://app:made%2Fup9@db/x", "made/up9"),
        ("CONFIG", json.dumps({"login": TOKEN}), TOKEN),
        ("GK_INPUT_TASK", f"log in with {TOKEN} and deploy", TOKEN),
    ],
)
def test_known_values(name, value, part):
    assert masker(**{name: value}).mask_and_list(f"< {part} >") == ("< *** >", [name])


@pytest.mark.parametrize(
    "encode",
    [
        quote,
        quote_plus,
        escape,
        repr,
        ascii,
        lambda text: repr(text.encode())[1:],
        json.dumps,
        lambda text: json.dumps(json.dumps(text)).replace("/", "\\/"),
    ],
)
def test_encoded_values(encode):
    assert masker(TOKEN=SECRET).mask(encode(SECRET)).strip("\\\"'") == "***"


@pytest.mark.parametrize("before", ["", "a:", "ab:", "abc:"])
def test_base64_at_each_offset(before):
    encoded = base64.b64encode(f"{before}{SECRET}\n".encode()).decode()
    assert len(masker(TOKEN=SECRET).mask(encoded)) <= 13


def test_nearly_all_generated_tokens_count_under_an_ordinary_name():
    chance = random.Random(1)
    lower = string.ascii_lowercase + string.digits
    for alphabet in (lower, lower + string.ascii_uppercase, "0123456789abcdef", string.ascii_letters):
        tokens = ["".join(chance.choices(alphabet, k=32)) for _ in range(50)]
        assert sum(masker(THING=token).finds_secret(token) for token in tokens) >= 49


def test_a_git_id_is_left_alone_and_a_key_of_the_same_form_is_not(repo):
    repo.write("a", "a")
    repo.commit()
    head = repo.git("rev-parse", "HEAD").strip()
    key = head[::-1]
    known = Masker(repo.path, {"DEPLOY_KEY": head, "API_KEY": key})
    assert known.mask(f"{head} {key}") == f"{head} ***"


@pytest.mark.parametrize(
    "setting",
    [
        *("API_KEY=your-api-key", "SECRET_KEY=dev-secret", "TOKEN_EXPIRY=7 days", "JWT_ALG=HS256"),
        *("PRIVATE_SUBNET=10.0.0.0/16", "AUTH_STRATEGY=magic-link", "SMTP_AUTH=plain", "MAX_TOKEN=200000"),
    ],
)
def test_settings_about_secrets_are_left_alone(setting):
    name, value = setting.split("=")
    assert not masker(**{name: value}).finds_secret(value)


def test_a_password_that_is_a_word_of_the_project_is_left_alone(repo):
    repo.write("README.md", "Petshop is for swordfishes.\nRun petshop.\n")
    repo.write(".graphkit/leaked.md", "swordfish")
    repo.commit()
    repo.write("README.md", "swordfish")
    known = Masker(repo.path, {"DB_PASSWORD": "petshop", "MAIL_PASSWORD": "swordfish"})
    assert known.mask("petshop/app.py swordfish") == "petshop/app.py ***"


@pytest.mark.parametrize(
    "text",
    [
        *("PASS: {}", "# PASS={}", "export A=1 PASS={}", "set -gx PASS {}", "PASS=`{}`", 'PASS="{}";'),
        *('A="unclosed\nPASS={}\nB="x"', "PASS={}#old", 'declare -x PASS="{}"', "PASS=${{PASS:-{}}}"),
        *("$env:PASS='{}'", "A={}\nPASS=${{A}}", "PASS=$'{}'", '{{"env": {{"PASS": "{}"}}}}'),
    ],
)
def test_forms_of_a_line_in_an_env_file(folder, text):
    folder.write(".env", text.format("madeup-2"))
    assert Masker(folder.path, {}).mask("use madeup-2") == "use ***"


def test_places_of_env_files(repo):
    read = [".env-local", "prod.env.local", "env.sh", ".envs/.local/.django", "deploy/eu/prod/.env", ".npmrc"]
    read += ["infra/prod.tfvars", ".claude/settings.local.json", "lib/.env"]
    unread = [".env.example", "node_modules/a/.env", "tools/bin/.env"]
    repo.write("tools/pyvenv.cfg", "")
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    repo.write(".gitmodules", '[submodule "lib"]\n\tpath = lib\n')
    for number, path in enumerate([*read, *unread]):
        repo.write(path, f"DB_PASS=madeup-{number}x")
    text = " ".join(f"madeup-{number}x" for number in range(len(read + unread)))
    assert Masker(repo.path, {}).mask_and_list(text).found == [f"DB_PASS in {path}" for path in read]


@pytest.mark.parametrize("path", [".env", ".env.local", "prod.env", ".envrc", "api/.env", "private/a.env"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_env_files(repo, path, encoding):
    repo.write("api/main.py", "")
    repo.write(".gitignore", "*env*\nprivate/\n")
    repo.commit()
    repo.write(path, "").write_text(
        "export DB_PASS='made up#1' # old\r\n\r\nuse flake\r\nDB_PASS=madeup-2\r\nPORT=8080\r\n", encoding
    )
    masked = Masker(repo.path / "api", {}).mask_and_list("made up#1, madeup-2, 8080")
    assert masked == ("***, ***, 8080", [f"DB_PASS in {path}"])


def test_a_worktree_knows_the_main_checkouts_env_files_but_not_tracked_ones(repo):
    repo.write(".env.test", "DB_PASS=public-1\n")
    repo.commit()
    repo.write(".env", "DB_PASS=madeup-1\n")
    os.mkfifo(repo.path / ".env.pipe")
    repo.git("worktree", "add", "-q", "../linked")
    assert Masker(repo.path.parent / "linked", {}).mask("public-1 madeup-1") == "public-1 ***"


def test_strict_masks_whatever_is_not_plainly_harmless():
    environment = {"WORD": "swordfish", "ACCOUNT": "12345678", "NODE_ENV": "test", "GITHUB_JOB": "gate"}
    text = "test gate swordfish 12345678"
    assert masker(**environment).mask(text) == text
    assert masker(strict=True, **environment).mask_and_list(text) == (
        "test gate *** ***",
        ["WORD", "ACCOUNT"],
    )


def test_an_added_value_is_masked_whatever_it_looks_like():
    known = masker()
    known.add("plum")
    known.add(" ")
    assert known.mask("a plum, a plumber") == "a ***, a plumber"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_only_the_secret_changes_in_a_text_file(encoding):
    text = "\ufeff/work/app/é \x1b[31m{}\x1b[0m\r\n"
    split = SECRET[:4] + "\x1b[1m" + SECRET[4:]
    clean = text.format("***").encode(encoding)
    for secret in (SECRET, split):
        assert masker(TOKEN=SECRET).for_committing(text.format(secret).encode(encoding)) == (clean, ["TOKEN"])
    assert masker(TOKEN=SECRET).for_committing(clean) == (clean, [])


def test_json_stays_valid():
    chance = random.Random(2)
    known = masker(TOKEN=SECRET, PIN_SECRET="12345678901234567", KEY="nabc-1234", PASS='x", "y9')
    pieces = [SECRET, "\n", "abc-1234", "\\", '"', "é", "😀", "password=madeup99", " ", "x", "y9", "\x1b[0m"]
    pieces += ["-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"]
    for _ in range(200):
        texts = ["".join(chance.choices(pieces, k=chance.randrange(1, 6))) for _ in range(5)]
        line = json.dumps([*texts, 12345678901234567], ensure_ascii=chance.random() < 0.5)
        masked, _ = known.for_committing(f"{line}\n{line}\n".encode())
        for each in masked.splitlines():
            *strings, number = json.loads(each)
            assert (len(strings), number) == (5, "***")
            assert not any(SECRET in text for text in strings)


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("log", data)
    return packed.getvalue()


def tarred(data):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        entry = tarfile.TarInfo("log.zip")
        entry.size = len(zipped(data))
        archive.addfile(entry, io.BytesIO(zipped(data)))
    return packed.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        bz2.compress,
        lzma.compress,
        lambda data: b"%PDF-1.4\nstream\n" + zlib.compress(data * 9) + b"\nendstream",
        lambda data: b'<a href="data:application/zip;base64,' + base64.b64encode(zipped(data)) + b'">',
        zipped,
        tarred,
        lambda data: b"\0\xff" + data,
        lambda data: data.decode().encode("utf-16-le"),
    ],
)
def test_a_file_that_cannot_be_masked_is_refused(pack):
    known = masker(MAILER=TOKEN)
    clean = pack(b"nothing here")
    assert known.for_committing(clean) == (clean, [])
    with pytest.raises(GkError, match="MAILER") as refused:
        known.for_committing(pack(f"sent {TOKEN}".encode()))
    assert refused.value.code == "SECRET_FOUND"
    assert TOKEN not in refused.value.message


def test_an_archive_that_cannot_be_searched_is_refused(monkeypatch):
    monkeypatch.setattr(attachments, "MAX_UNPACKED_BYTES", 1000)
    deep = b"x"
    for _ in range(5):
        deep = gzip.compress(deep)
    zstd = b"\x28\xb5\x2f\xfd\0"
    for data in (zstd, gzip.compress(bytes(1001)), gzip.compress(b"cut short")[:-9], zipped(b"x")[:-9], deep):
        with pytest.raises(GkError) as refused:
            masker().for_committing(data)
        assert refused.value.code == "SECRET_UNCHECKED"
