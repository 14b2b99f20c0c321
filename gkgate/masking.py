"""Taking secrets and this machine's paths out of text that is going to be committed."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import quote

from gkgate.git.project import top_of

MASK = "***"

_SECRET_NAME = re.compile(
    r"TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|PRIVATE|WEBHOOK|CONNECTION_?STRING"
    r"|(?:^|_)(?:KEYS?|PASS|PAT|AUTH|AUTHORIZATION|COOKIE|DSN|JWT|BEARER|SALT|CREDS)(?:_|$)|._PWD$",
    re.IGNORECASE,
)
_SHORTEST_SECRET = 4
_NOT_SECRET = frozenset(("true", "false", "none", "null"))
_TERMINAL_CODES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\(B)")

# Where there is a group, it is the part to keep.
_SHAPES = re.compile(
    "|".join(
        (
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----[\s\S]*?(?:-----END [A-Z ]*-----|\Z)",
            r"\b(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt)-|xox[a-z]-|xapp-|pypi-|dop_v1_|ya29\.)[\w-]{16,}",
            r"\b(?:npm_|hf_|whsec_|[sr]k_(?:live|test)_)[A-Za-z0-9]{16,}",
            r"(?<![\w-])sk-[\w-]{20,}",
            r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
            r"\bAIza[\w-]{30,}",
            r"\bSG\.[\w-]{16,}\.[\w-]{16,}",
            r"(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
            r"(://[^\s/:@]{0,200}:)[^\s/@]{1,500}(?=@)",
            r"(https?://)[\w-]{20,200}(?=@)",
            r"(hooks\.slack\.com/services/)[\w/]+",
            r"(?i:(authorization[\"']?[:=] *[\"']?(?:bearer|basic|token) +))[\w.~+/=-]{8,}",
            r"(\bBearer +)[\w.~+/=-]{20,}",
            r"(?i:((?:password|passwd|secret|api_?key|_token)[\"']?(?:=|: ?)[\"']?))"
            r"(?=[\w/+!@#-]{0,200}\d)[\w/+!@#-]{8,}",
            r"(?i:(aws_secret_access_key[\"']? *[:=] *[\"']?))[\w/+=]{20,}",
        )
    )
)


def _secret_values(environment: Mapping[str, str]) -> set[str]:
    values = set()
    for name, value in environment.items():
        if _SECRET_NAME.search(name):
            # Each line alone too, because logs indent or prefix the lines of a long secret.
            values |= {value.strip(), *(line.strip() for line in value.splitlines() if len(line.strip()) > 7)}
            values |= {quote(value, safe="", errors="replace"), json.dumps(value)[1:-1]}
        values |= set(re.findall(r"://[^\s/:@]*:([^\s/@]+)@", value))
    return {value for value in values if len(value) >= _SHORTEST_SECRET and value.lower() not in _NOT_SECRET}


def _literal(value: str) -> str:
    """A short value is masked only as a whole word, or `test` would riddle every log."""
    return re.escape(value) if len(value) >= 8 else rf"(?<![A-Za-z0-9]){re.escape(value)}(?![A-Za-z0-9])"


class Masker:
    def __init__(self, root: Path, environment: Mapping[str, str] = os.environ) -> None:
        values = sorted(_secret_values(environment), key=len, reverse=True)
        self._values = re.compile("|".join(map(_literal, values)) or r"\Z.")
        home = Path.home()
        places = {str(home): "~", str(home.resolve()): "~"}
        places.setdefault(str(top_of(root)), os.path.relpath(top_of(root), root))
        if (logical := environment.get("PWD")) and Path(logical).resolve() == root:
            places[logical] = "."
        self._places = {path: name for path, name in (places | {str(root): "."}).items() if path != "/"}
        paths = "|".join(map(re.escape, sorted(self._places, key=len, reverse=True)))
        self._paths = re.compile(rf"(?:(?<![\w.])|(?<=-[A-Za-z]))(?:{paths or '(?!)'})(?![\w-])")

    def _without_secrets(self, text: str) -> str:
        return _SHAPES.sub(
            lambda found: "".join(filter(None, found.groups())) + MASK, self._values.sub(MASK, text)
        )

    def finds_secret(self, text: str) -> bool:
        return self._without_secrets(text) != text

    def mask(self, text: str) -> str:
        """Colour codes go first, since one may sit in the middle of a secret."""
        text = self._without_secrets(_TERMINAL_CODES.sub("", text))
        return self._paths.sub(lambda found: self._places[found[0]], text)
