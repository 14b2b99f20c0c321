"""Which parts of a variable's value are secret, and the forms in which they get printed."""

import base64
import html
import json
import os
import re
from collections.abc import Iterator
from urllib.parse import quote, quote_plus, unquote

from gkgate.masking.spans import utf8

SHORTEST_SECRET = 4

_STAGE = r"(?:_(?:PROD|PRODUCTION|STAGING|DEV|TEST|LIVE|OLD|NEW))?_?\d*$"
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZ|S)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|API_?(?:KEY|HASH|TOKENS)|WEBHOOK|CONNECTION_?STRING"
    r"|(?:ACCESS|PRIVATE|PRIV)_?KEY|KEY_DATA|(?:^|_)PASS_|MNEMONIC|SEED_PHRASE"
    rf"|(?:^|_)(?:KEYS?|PAT|AUTH|AUTH_HEADER|AUTHORIZATION|COOKIE|DSN|JWT|BEARER|SALT|CREDS){_STAGE}"
)
# Under these names, even a plain word or a long number is the secret itself.
_PASSWORD_NAME = re.compile(
    r"(?:PASS(?:WORD|WD|PHRASE|CODE)|(?:^|_|DB|SQL|PG|TP|MAIL|SSH|STORE|KEY|USER|ADMIN)PASS|(?:^|_)(?:PW|PIN)|._PWD|SECRET|TOKEN"
    rf"|(?:API|ACCESS|SECRET|PRIVATE|SIGNING|ENCRYPTION|MASTER)_?KEY){_STAGE}"
)
# These describe a secret and do not hold it.
_SETTING_NAME = re.compile(
    r"_(?:PROVIDER|TYPE|MODE|METHOD|NAME|USER|USERNAME|EMAIL|FILE|PATH|DIR|SOCK|HOST|DOMAIN|ENDPOINT|REGION"
    r"|HEADER_NAME|PREFIX|ALGORITHM|HASHER|BACKEND|STORE|SCOPES?|ISSUER|AUDIENCE|TTL|TIMEOUT|LENGTH|LIMIT"
    r"|EXPIR[A-Z]+(?:_IN)?|LIFETIME|COUNT|MIN|MAX|(?<!SECRET_)ID)$|(?:^|_)(?:MAX|MIN|NUM)_|^GIT_CONFIG_KEY_"
    r"|(?:CACHE|PUBLIC|PRIMARY|FOREIGN|SORT|PARTITION|REQUIRED|ISSUE|PROJECT|ROUTING|^GK)_KEYS?$"
)
_IDENTIFIER_NAME = re.compile(r"(?:^|_)(?:ID|SHA\d*|HASH|DIGEST|CHECKSUM|COMMIT|REV|REVISION|REF|VERSION)$")
# Set by the system, a shell or GitHub's runner.
_SYSTEM_NAME = re.compile(
    r"_|(?:OLD)?PWD|(?:MAN|INFO|PYTHON|LD_LIBRARY_|PKG_CONFIG_)?PATH|HOME|USER|LOGNAME|HOSTNAME|SHELL|TMPDIR"
    r"|(?:COLOR)?TERM|LANG|LC_[A-Z]+|TZ|LS_COLORS|PS[1-4]|EDITOR|PAGER|DEBIAN_FRONTEND|ACCEPT_EULA"
    r"|XDG_\w+_(?:HOME|DIRS?)|GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL|DATE)|PYTEST_CURRENT_TEST"
    r"|GK_RUN|VIRTUAL_ENV_PROMPT"
    r"|IMAGE_?(?:OS|VERSION)|RUNNER_(?:OS|ARCH|NAME|USER|ENVIRONMENT|TEMP|TOOL_CACHE|WORKSPACE)"
    r"|GITHUB_(?:ACTION(?:_PATH|_REF|_REPOSITORY)?|(?:TRIGGERING_)?ACTOR(?:_ID)?|(?:API|GRAPHQL|SERVER)_URL"
    r"|(?:BASE_|HEAD_)?REF|REF_(?:NAME|TYPE)|EVENT_(?:NAME|PATH)|JOB|REPOSITORY(?:_OWNER)?(?:_ID)?"
    r"|RUN_(?:ID|NUMBER|ATTEMPT)|SHA|WORKFLOW(?:_REF|_SHA)?|WORKSPACE)"
)

_WORD = re.compile(r"[A-Za-z][a-z]{0,13}|[A-Z]{1,14}")
_UNPRONOUNCEABLE = re.compile(r"[b-df-hj-np-tv-xz]{5}", re.IGNORECASE)
_NUMBER = re.compile(r"[-+v]?\d{1,12}(?:[.,_]\d{1,6}){0,3}(?:%|ms|[smhd]|[kKMG]i?B?|T\d{6}Z)?")
_HOST_OR_FILE = re.compile(
    r"(?:localhost|\d+(?:\.\d+){3}|[\w./-]+\.(?:[a-z]{2}|com|org|net|dev|app|cloud|local|internal|test|example"
    r"|invalid|pem|key|crt|pub|p12|json|ya?ml|toml|txt|env|ini|conf))(?::\d+)?"
)
_PATH = re.compile(r"(?:~|\.\.?)?/[\w.@/ -]*")
_PLACEHOLDER = re.compile(r"\$[A-Z_]+|\$[{(].*|\{\{.*|\{\w+\}|<[\w -]+>|%\w+%|[*xX.]+")
_URL = re.compile(r"[A-Za-z][\w+:.-]{0,40}://\S+")
_TOKEN = re.compile(r"[\w+/.~-]{16,}=*")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
# What is frequent in generated text and rare in names that people write.
_SIGN_OF_CHANCE = re.compile(
    r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z](?![a-z]{2}))|[A-Z]{2}(?=[a-z])|[!#$%&*^?](?=\w)"
    r"|[b-df-hj-np-tv-xz]{4}|[B-DF-HJ-NP-TV-XZ]{4}"
    r"|[qQ](?=[a-km-tv-z])|[jvzJVZ](?=[b-df-hj-np-rtvwx])|[b-df-hj-mpqv-x](?=[qxz])|[cf-hk-mp-tv-z](?=j)"
    r"|[QJVZ](?=[B-DF-HJKNP-RTVWX])"
)
_WORD_IN_A_NAME = re.compile(r"[A-Z][a-z]{3,}|(?<![^-_./])(?:[a-z]{4,}|[A-Z]{4,})(?![a-z]|\d[A-Za-z])")
_PART_OF_A_NAME = re.compile(r"(?:[A-Za-z][a-z]{2,}|[A-Z]{3,})\d*|\d+|.{1,3}")
_DIGEST = re.compile(r"\bsha\d+[:-]\S+")
# What examples and local set-ups have in a secret's place, such as `postgres` or `your-api-key`.
_STOCK_VALUE = re.compile(
    r"(?:[-_ ]?(?:pass(?:word|wd)?|secret|token|api|key|change|me|this|your|my|here|not|set|unset|needed|used"
    r"|test|testing|dev|development|local|example|sample|dummy|fake|placeholder|default|todo|redacted|hidden"
    r"|root|admin|user|guest|postgres(?:ql)?|mysql|mariadb|redis|mongo(?:db)?|minio|elastic|docker|github"
    r"|true|false|yes|no|none|null|empty|undefined|required|optional|enabled|disabled|auto)(?:ing|s)?){1,4}",
    re.IGNORECASE,
)
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])(?:env:)?([\w.-]{1,80}+)["']?[ \t]*+(?::-|=>|[=:])[ \t]*+"""
    r"""(?:"([^"\n]*+)"|\$?'([^'\n]*+)'|`([^`\n]*+)`|(?!\$[{(])([^\s;,#"'{}]++))"""
)
_LOGIN = re.compile(
    r"[\w.-]+[:/]([^\s@]+)@(?:tcp\(|unix\(|/|[\w.-]+:\d)"
)  # as Go's and Oracle's drivers take it
_HARMLESS = re.compile(
    r"true|false|none|null|test|testing|development|staging|production|debug|info|warn|warning|error|main"
    r"|master|latest|stable|auto|always|never|local|localhost|127\.0\.0\.1|utf-?8|\d{1,5}|v?\d{1,3}(?:\.\d{1,3})+",
    re.IGNORECASE,
)


def _normal(name: str) -> str:
    """`apiKey` and `api-key` as API_KEY."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[. -]", "_", name).upper()


def is_secret_name(name: str) -> bool:
    name = _normal(name)
    return bool(_SECRET_NAME.search(name) or _PASSWORD_NAME.search(name)) and not _SETTING_NAME.search(name)


def is_password_name(name: str) -> bool:
    return is_secret_name(name) and bool(_PASSWORD_NAME.search(_normal(name)))


def looks_random(text: str) -> bool:
    if len(text) < 12:
        return False
    if _UUID.fullmatch(text) or re.fullmatch(r"[0-9a-fA-F]{24,}", text):
        return True
    in_words = sum(len(word) for word in _WORD_IN_A_NAME.findall(text) if is_word(word))
    # The more of it reads as words, the more signs it takes.
    needed = max(3, len(text) // 12) + in_words // 5
    return len(_SIGN_OF_CHANCE.findall(text)) >= needed and not _is_joined_words(text)


def _is_joined_words(text: str) -> bool:
    """Such as `test_sha256_b64_roundtrip` or `acme-prod-k8s-s3`."""
    parts = re.split(r"[-_./]", text)
    odd = [part for part in parts if not _PART_OF_A_NAME.fullmatch(part)]
    if len(parts) < 3 or not any(len(part) > 3 and is_word(part) for part in parts):
        return False
    return all(len(part) < 12 for part in odd) and 2 * len("".join(odd)) < len(text)


def is_word(value: str) -> bool:
    return bool(_WORD.fullmatch(value)) and not _UNPRONOUNCEABLE.search(value)


def is_placeholder(value: str) -> bool:
    """Such as `$TOKEN`, `<password>`, `changeme` or the mask itself."""
    return bool(_PLACEHOLDER.fullmatch(value) or _STOCK_VALUE.fullmatch(value))


def is_ordinary(value: str) -> bool:
    """A word, number, host, path or placeholder: masking it would damage text that has nothing to hide."""
    if len(value) < SHORTEST_SECRET or _NUMBER.fullmatch(value) or is_placeholder(value) or is_word(value):
        return True
    if _PATH.fullmatch(value):
        # Base64 can start with a slash too.
        return not looks_random(value) or bool(re.search(r"[.-]", value)) or os.path.lexists(value)
    return bool(_HOST_OR_FILE.fullmatch(value)) and not looks_random(value)


def is_simple_password(value: str) -> bool:
    """A word or a long number, which is ordinary anywhere but in a password's place."""
    if value.isdecimal():
        return len(value) >= 6
    return len(value) >= SHORTEST_SECRET and is_word(value) and not is_placeholder(value)


def _can_be_password(value: str) -> bool:
    return is_simple_password(value) or not is_ordinary(value)


def assignments(text: str) -> Iterator[tuple[str, str]]:
    """Names with their values, as a shell, a connection string, JSON, YAML or TOML has them on one line."""
    for match in _ASSIGNMENT.finditer(text):
        yield match[1], match[match.lastindex or 0]


def secrets_in(name: str, value: str) -> set[str]:
    """The value, or the parts of it, that must not be shown."""
    if _SYSTEM_NAME.fullmatch(_normal(name)):
        return set()
    found = _secrets_in_one(name, value.strip())
    for inner_name, inner_value in assignments(_URL.sub(" ", value)):
        # In a sentence, such as a run's task, a word after "token:" is just the next word.
        if is_secret_name(inner_name) and f": {inner_value}" not in value:
            found |= _secrets_in_one(inner_name, inner_value)
    return found


def _secrets_in_one(name: str, value: str) -> set[str]:
    if is_simple_password(value) and is_password_name(name):
        return {value}
    if is_ordinary(value):
        return set()
    if _URL.fullmatch(value):
        return _secrets_in_url(name, value)
    found = set()
    for url in _URL.findall(value):
        found |= _secrets_in_url("", url)
    login = _LOGIN.match(value)
    if login and _can_be_password(login[1]):
        found.add(login[1])
    if is_secret_name(name):
        found |= whole_and_lines(value) | _parts(value)
    elif _IDENTIFIER_NAME.search(_normal(name)):
        return found
    elif re.fullmatch(r"[^\s/:]+", value) and looks_random(value) and "=" not in value.rstrip("="):
        found.add(value)
    return found | _random_tokens(_DIGEST.sub(" ", _URL.sub(" ", value)))


def _parts(secret: str) -> set[str]:
    """What gets used alone: an item of a list, a login's password, or what follows `Bearer` or `0x`."""
    bare = re.sub(r"^(?:(?i:bearer|basic|token) |0x)", "", secret)
    if " " not in bare and "\n" not in bare:
        parts = re.split(r"[,:]", bare)
    else:
        parts = []
    return {part for part in parts if len(part) >= 8 and not is_ordinary(part)}


def _random_tokens(text: str) -> set[str]:
    return {token for token in _TOKEN.findall(text) if looks_random(token) and not is_ordinary(token)}


def _secrets_in_url(name: str, url: str) -> set[str]:
    """Split by hand, because real passwords hold the `/`, `#` and `@` that a URL parser stops at."""
    address = url.partition("://")[2]
    found = set()
    login = re.match(r"([^/:@]*)(?::(?!\d+/)(.*))?@", address)
    if login:
        found |= _random_tokens(login[1]) | {login[2] or ""}
        address = address[login.end() :]
    path, _, query = address.partition("/")[2].partition("?")
    for part in re.split(r"[/:]", path):
        found |= _random_tokens(part)
    for key, text in re.findall(r"(?:^|[?&;#])([\w.-]+)=([^&;#]+)", address):
        if is_password_name(key) or (not is_ordinary(text) and (is_secret_name(key) or looks_random(text))):
            found.add(text)
    if re.search("HOOK|SECRET", name.upper()) and (path or query) and not found:
        found.add(url)
    found |= {unquote(each) for each in found}
    return {each for each in found if _can_be_password(each)}


def whole_and_lines(value: str) -> set[str]:
    """Each line alone too, because logs indent or prefix the lines of a long secret."""
    lines = {line.strip() for line in value.splitlines()}
    telling = {line for line in lines if len(line) > 7 and not line.startswith("-----")}
    return {value.strip(), *telling} - {""}


def is_plainly_harmless(name: str, value: str) -> bool:
    """For a CI job, where a secret can have any name and look like anything."""
    value = value.strip()
    if len(value) < SHORTEST_SECRET or _SYSTEM_NAME.fullmatch(_normal(name)) or _HARMLESS.fullmatch(value):
        return True
    return value.startswith("/") and os.path.lexists(value)


def printed_forms(secret: str) -> set[bytes]:
    """The secret as it is, and as a URL, JSON, Python, XML, a shell or base64 would hold it."""
    raw = utf8(secret)
    texts = {
        secret,
        json.dumps(secret)[1:-1],
        repr(secret)[1:-1],
        repr(raw)[2:-1],
        secret.replace("'", "'\\''"),
    }
    texts |= {html.escape(secret), html.escape(secret, quote=False)}
    texts.add(html.escape(secret, quote=False).replace('"', "&quot;"))
    for quoted in (quote(raw), quote(raw, safe=""), quote(raw, safe="!*'()"), quote_plus(raw)):
        texts |= {quoted, re.sub(r"%..", lambda escape: escape[0].lower(), quoted)}
    forms = set(map(utf8, texts))
    if len(raw) >= 8:
        forms |= _base64_forms(raw)
    return forms


def _base64_forms(raw: bytes) -> set[bytes]:
    forms = {base64.b64encode(raw)}
    forms |= {line for line in base64.encodebytes(raw).splitlines() if len(line) >= 12}
    # Within longer data, such as user:password, the secret starts at one of three offsets. The
    # characters at each end depend on its neighbours, and are left out.
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + raw)
        forms.add(encoded[(0, 2, 3)[offset] : (offset + len(raw)) * 4 // 3])
    return forms | {form.replace(b"+", b"-").replace(b"/", b"_") for form in forms}
