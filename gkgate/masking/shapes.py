"""Secrets that can be told by their form, or by the name in front of them.

Each search starts from a fixed text and looks ahead a bounded way, so that it is fast and linear.
"""

import re
import string
from base64 import b64decode
from collections.abc import Iterator

from gkgate.masking.spans import Span
from gkgate.masking.values import (
    is_ordinary,
    is_password_name,
    is_placeholder,
    is_secret_name,
    is_simple_password,
    looks_random,
)

# A label, the prefixes, and what follows a prefix.
_TOKENS = (
    ("a GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", r"[\w-]{16,}"),
    ("a GitLab token", "glpat- glrt- gldt- glptt- gloas- glcbt-", r"[\w-]{16,}"),
    ("a Slack token", "xox", r"[a-z]-[\w-]{16,}"),
    ("a Slack token", "xapp-", r"[\w-]{16,}"),
    ("a PyPI token", "pypi-Ag", r"[\w-]{16,}"),
    ("an npm token", "npm_", r"[A-Za-z0-9]{16,}"),
    ("a Hugging Face token", "hf_", r"[A-Za-z0-9]{16,}"),
    ("a Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", r"[A-Za-z0-9]{16,}"),
    ("a model provider's key", "sk- gsk_ xai-", r"(?=[\w-]{0,60}[0-9A-Z])[\w-]{20,}"),
    ("an AWS key", "AKIA ASIA", r"[A-Z0-9]{16}\b"),
    ("a Google key", "AIza", r"[\w-]{30,}"),
    ("a Google token", "ya29. GOCSPX-", r"[\w-]{16,}"),
    ("a SendGrid key", "SG.", r"[\w-]{16,100}\.[\w-]{16,}"),
    ("a DigitalOcean token", "dop_v1_", r"\w{16,}"),
    ("a Docker token", "dckr_pat_", r"[\w-]{16,}"),
    ("a Shopify token", "shpat_ shpss_", r"[0-9a-f]{32}"),
    ("a Supabase token", "sbp_ sb_secret_", r"[\w-]{20,}"),
    ("a Grafana token", "glsa_ glc_", r"[\w+/=]{20,}"),
    ("a Sentry token", "sntrys_ sntryu_", r"[\w+/=]{32,}"),
    ("an Atlassian token", "ATATT3", r"[\w=-]{32,}"),
    ("a Doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", r"[\w.-]{32,}"),
    ("a Tailscale key", "tskey-", r"[a-z]+-[\w-]{16,}"),
    ("an NVIDIA key", "nvapi-", r"[\w-]{32,}"),
    ("a 1Password token", "ops_eyJ", r"[\w+/=-]{32,}"),
    ("a service's token", "dapi pul- rubygems_ PMAK-", r"[0-9a-f]{24}[0-9a-f-]*"),
    ("a private key", "Private-Lines:", r" \d+(?:\s+[A-Za-z0-9+/=]{16,}+)++"),  # PuTTY's form
    ("a Vault token", "hvs.", r"[\w-]{24,}"),
    ("an age key", "AGE-SECRET-KEY-", r"[A-Z0-9]{20,}"),
    ("a JSON web token", "eyJ", r"[\w-]{8,4000}+\.[\w-]{8,}+\.[\w-]*"),
    (
        "a private key",
        "-----BEGIN",
        # Up to its last line or, if it was cut short, as far as the base64 goes.
        r"[A-Z ]{1,30}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:[^-]++|-(?!----))*+-----END [A-Z ]{1,50}-----|(?:[\s>]++[A-Za-z0-9+/=]{16,}+)++)",
    ),
)

# A label, a fixed text in lower case, and what follows it. The group is the secret.
_CONTEXTS = (
    (
        "a password in a URL",
        "://",
        r"[\w.%+~-]{0,200}+:(?!\d+[/?,]|[\w.-]{1,99}@sha256)([!#-&(-;=?-\[\]-~]{1,200})@(?=[\w\[])",
    ),
    ("a token in a URL", "://", r"([\w-]{20,200}+)(?::[\w-]{0,20})?@"),
    ("a Slack webhook", "hooks.slack.com/services/", r"([\w/]+)"),
    ("a Discord webhook", ".com/api/webhooks/", r"(\d+/[\w-]+)"),
    ("a signature in a URL", "sig=", r"([\w%+/=]{32,})"),
    ("a signature in a URL", "signature=", r"(?![a-z]+_[a-z]+_)([\w%+/=]{32,})"),
    (
        "an Authorization header",
        "authorization",
        r"""["']?[:=] *["']?(?:bearer|basic|token) +([\w.~+/=-]{8,})""",
    ),
    ("a bearer token", "bearer ", r" *(?![a-z]+[_-][a-z_-]+\b)([\w.~+/=-]{20,})"),
    ("a Telegram token", ":aa", r"(?<=\d{8}:aa)([\w-]{33})(?![\w-])"),
    ("a cookie", "cookie: ", r"([\w.-]{1,99}=[^\s;\"'\\]{16,}(?:; [\w.-]{1,99}=[^\s;\"'\\]{16,})*)"),
    ("a password for a command", "sshpass -p", r""" ?["']?([^\s"']{4,})"""),
    ("a password for a command", "mysql", r"""[^\n]{0,200}? -p["']?([^\s"']{4,})"""),
    ("a password for a command", "docker login ", r"""[^\n]{0,200}?(?<= )-p ["']?([^\s"']{4,})"""),
    (
        "a password for curl",
        "curl ",
        r"""[^\n]{0,200}?(?<= )(?:-u|--user)[ =]["']?[\w.@-]{1,99}:([^\s"']+)""",
    ),
)

_NAME_PARTS = (b"pass", b"pwd", b"secret", b"token", b"key", b"credential", b"auth")
_AFTER_NAME_PART = rb"""([\w-]{0,30}+)["']?(?: {0,20}(?:=>|:=|[:=]) {0,20}| )(?=[^\s=:])(?=["']?[^"\n]{4})"""
# What prose, Markdown, XML or code may put between a name and a generated value.
_NEARBY = (
    rb"""([\w-]{0,30}+)(?:[\s"'`*:=>|,(\[\]]|(?:is|was|value|str|none)\b){1,24}+"""
    rb"([\w+/-]{16,4000}+=*)(?![(.]\w)"
)
# Most services' tokens are a short word and a long random part, such as `name_` and 40 letters and digits.
_RANDOM_PART = re.compile(rb"[_-][A-Za-z0-9]{32,}+(?![\w+/=-])")
_SERVICE = re.compile(rb"(?<![\w+/-])(?!sha\d|test)[a-z][a-z0-9]{1,11}(?:[_-][a-z0-9]{1,8})?$")
_BASE64_PEM = re.compile(rb"LS0tLS1CRUdJTi[A-Za-z0-9+/]{34,}+=*")  # "-----BEGIN", as kubeconfigs hold a key
_AFTER_A_NAME = "a value after a name such as password or token"
_NAME_CHARACTERS = (string.ascii_letters + string.digits + "_-").encode()
_PUNCTUATION = ".,;:)]}"
_VALUE = re.compile(
    rb""""([^"\n\\]{1,4000})"|['`]([^'`\n\\]{1,4000})['`]|["']?((?:(?![&;,]\w+=)[!#-&(-;=?-\[\]-_a-~])++)"""
)
_UNQUOTED = 3  # the group of _VALUE
_CODE = re.compile(
    r"[\w.]+[(\[].*|[{\[(].*|.*\$\{\w.*|(?:self|this|cls|args|opts|options|config|settings)\.[\w.]+"
)
_WORDS = re.compile(r"(?:[A-Z]?[a-z]++|[A-Z]+(?![a-z])|[_./: -]|(?<![A-Za-z])v?\d{1,4}(?!\w))++")


def find_shapes(data: bytes) -> list[Span]:
    lower = data.lower()
    by_form = [*_tokens(data), *_other_tokens(data), *_encoded_keys(data)]
    return [*by_form, *_in_context(data, lower), *_assigned(data, lower), *_near_a_name(data, lower)]


def _tokens(data: bytes) -> Iterator[Span]:
    for label, prefixes, rest in _TOKENS:
        for prefix in prefixes.split():
            if prefix.encode() not in data:
                continue
            # The look back comes second, because `re` is fast only where a pattern starts with fixed text.
            pattern = f"{re.escape(prefix)}(?<![A-Za-z0-9]{re.escape(prefix)}){rest}"
            for match in re.finditer(pattern.encode(), data):
                yield Span(match.start(), match.end(), label)


def _other_tokens(data: bytes) -> Iterator[Span]:
    for match in _RANDOM_PART.finditer(data):
        part = match[0][1:].decode()
        service = _SERVICE.search(data, max(0, match.start() - 22), match.start())
        if service and part not in (part.lower(), part.upper()) and _is_generated(part):
            yield Span(service.start(), match.end(), "a service's token")


def _is_generated(text: str) -> bool:
    """Stricter than `looks_random`: long names in camel case are mostly whole words."""
    return looks_random(text) and 2 * len("".join(re.findall("[A-Z][a-z]{3,}", text))) < len(text)


def _encoded_keys(data: bytes) -> Iterator[Span]:
    for match in _BASE64_PEM.finditer(data):
        if b"PRIVATE KEY" in b64decode(match[0][:48]):
            yield Span(match.start(), match.end(), "a private key")


def _in_context(data: bytes, lower: bytes) -> Iterator[Span]:
    for label, start, rest in _CONTEXTS:
        if start.encode() not in lower:
            continue
        for match in re.finditer((re.escape(start) + rest).encode(), lower):
            if not is_placeholder(data[match.start(1) : match.end(1)].decode(errors="replace")):
                yield Span(match.start(1), match.end(1), label)


def _assigned(data: bytes, lower: bytes) -> Iterator[Span]:
    """`NAME=value`, `"name": "value"` and `--name value`, where the name says that it is a secret."""
    for part in _NAME_PARTS:
        if part not in lower:
            continue
        masked_to = 0
        for match in re.finditer(part + _AFTER_NAME_PART, lower):
            if match.start() < masked_to:
                continue
            span = _assigned_secret(data, match)
            if span:
                masked_to = span.end
                yield span


def _near_a_name(data: bytes, lower: bytes) -> Iterator[Span]:
    """In any other form, such as "the token is ...", only a value that looks generated counts."""
    for part in _NAME_PARTS:
        if part not in lower:
            continue
        for match in re.finditer(part + _NEARBY, lower):
            name = _name_at(data, match.start(), match.end(1))
            value = data[match.start(2) : match.end(2)].decode()
            is_label = name == "PASS" or name.lower().startswith("test")  # of a line in a test's report
            if is_password_name(name) and not is_label and _is_generated(value) and not is_ordinary(value):
                yield Span(match.start(2), match.end(2), _AFTER_A_NAME)


def _name_at(data: bytes, start: int, end: int) -> str:
    """The whole name around a part of it. In prose, the word before "key" says which kind that is."""
    before = data[max(0, start - 40) : start]
    if data[start:end].lower() == b"key" and before[-2:-1].isalpha() and before.endswith(b" "):
        return f"{_name_at(data, start - 1, start - 1)} {data[start:end].decode()}"
    return (before[len(before.rstrip(_NAME_CHARACTERS)) :] + data[start:end]).decode()


def _assigned_secret(data: bytes, match: re.Match[bytes]) -> Span | None:
    name = _name_at(data, match.start(), match.end(1))
    separator = data[match.end(1) : match.end()]
    if name == "PASS" and separator.startswith(b":"):  # how test runners report
        return None
    if not separator.strip(b"\"' ") and not name.startswith("--"):
        return None
    # The start of a value is enough to judge it. Reading each to its end would take quadratic time.
    sample = _VALUE.match(data, match.end(), match.end() + 200)
    if not sample or not is_secret_name(name):
        return None
    text = sample[sample.lastindex or 0].decode(errors="replace").rstrip(_PUNCTUATION)
    if not _is_secret_value(name, text, separator):
        return None
    value = _VALUE.match(data, match.end()) or sample
    start, end = value.span(value.lastindex or 0)
    if value.lastindex == _UNQUOTED:
        end = start + len(data[start:end].rstrip(_PUNCTUATION.encode()))
    return Span(start, end, _AFTER_A_NAME)


def _is_secret_value(name: str, text: str, separator: bytes) -> bool:
    is_shell = name.isupper() and separator == b"="
    if is_shell and is_password_name(name) and is_simple_password(text):
        return True
    shortest = 6 if "pass" in name.lower() else 8
    if len(text) < shortest or is_ordinary(text) or "://" in text or _CODE.fullmatch(text):
        return False
    # Code has many keys that are no secret.
    if name.lower().endswith(("key", "keys", "auth")) and not is_shell and not is_password_name(name):
        return looks_random(text) and " " not in text
    # In code and prose, words after such a name are most often another name or a sentence.
    if is_shell or not _WORDS.fullmatch(text):
        return True
    return " " not in text and looks_random(text)
