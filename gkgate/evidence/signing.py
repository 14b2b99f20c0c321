"""Signing records with the user's git SSH key, and checking who signed one."""

import json
import os
import subprocess
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import IO

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record, sha256, signed_bytes
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR

ALLOWED_SIGNERS = f"{STATE_DIR}/allowed_signers"
_NAMESPACE = "gkgate"  # keeps a commit's signature from passing as an approval


def _keygen(
    *args: str, stdin: IO[bytes] | None = None, program: str = "ssh-keygen"
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run([program, "-Y", *args], stdin=stdin or subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError:
        raise GkError("SIGNING_FAILED", f"{program} is not on PATH", "install OpenSSH 8.2 or newer") from None


@contextmanager
def _scratch(**files: bytes) -> Iterator[Path]:
    import tempfile

    with tempfile.TemporaryDirectory(prefix="gk-") as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        yield Path(folder)


def _terminal() -> AbstractContextManager[IO[bytes] | None]:
    """With other input and DISPLAY set, ssh-keygen asks for a passphrase in a window that may not exist."""
    try:
        return open("/dev/tty", "rb")
    except OSError:
        return nullcontext()


def _unarmoured(text: str) -> bytes:
    with suppress(ValueError):
        return b64decode("".join(line for line in text.splitlines() if not line.startswith("-")))
    return b""


def _string_at(blob: bytes, start: int) -> bytes:
    """In SSH's formats, a string is its length in four bytes and then its bytes."""
    return blob[start + 4 : start + 4 + int.from_bytes(blob[start : start + 4])]


def _key_of(signature: str) -> bytes:
    return _string_at(_unarmoured(signature), 10)  # it follows "SSHSIG" and a version


def is_signed_alike(record: Record, other: Record) -> bool:
    """Whether `record` has a true signature by the key that `other` names, listed or not."""
    signature = record.get("signature")
    if not signature or _key_of(signature) != _key_of(other.get("signature", "")):
        return False
    with _scratch(signature=signature.encode(errors="replace"), record=signed_bytes(record)) as folder:
        with open(folder / "record", "rb") as signed:
            done = _keygen(
                "check-novalidate", "-n", _NAMESPACE, "-s", str(folder / "signature"), stdin=signed
            )
        return done.returncode == 0


class SigningKey:
    """git's `user.signingKey`: a key file, or a public key whose private half is in an agent."""

    def __init__(self, root: Path) -> None:
        setting = git_line(root, "config", "--type=path", "user.signingKey") or ""
        self._program = git_line(root, "config", "--type=path", "gpg.ssh.program") or "ssh-keygen"
        if setting.startswith(("key::", "ssh-")):
            self._literal = setting.removeprefix("key::")
        else:
            self._literal = ""
        self._file = root / setting
        if not self._literal and not self._file.is_file():
            cause = f"'{setting}' is not an SSH key file" if setting else "is not set"
            hint = "git config user.signingKey ~/.ssh/id_ed25519.pub"
            raise GkError("SIGNING_KEY_MISSING", f"git's user.signingKey {cause}", hint)

    def public_key(self) -> str:
        """In base64, as allowed_signers has it."""
        text = self._literal or self._file.read_text(errors="replace")
        if "PRIVATE KEY" not in text:
            return text.split()[1] if len(text.split()) > 1 else ""
        # OpenSSH keeps the public half readable under a passphrase: after a name, three strings and a count.
        blob = _unarmoured(text)
        start = len(b"openssh-key-v1\0")
        for _ in range(3):
            start += 4 + len(_string_at(blob, start))
        return b64encode(_string_at(blob, start + 4)).decode()

    def sign(self, record: Record) -> str:
        with _scratch(key=self._literal.encode(), record=signed_bytes(record)) as folder:
            key = folder / "key" if self._literal else self._file
            args = ("sign", "-n", _NAMESPACE, "-f", str(key), str(folder / "record"))
            with _terminal() as terminal:
                done = _keygen(*args, stdin=terminal, program=self._program)
            if done.returncode:
                said = done.stderr.decode(errors="replace").strip()
                raise GkError("SIGNING_FAILED", f"nothing was recorded, because signing failed: {said}")
            return (folder / "record.sig").read_text()


class Keyring:
    """One snapshot's allowed_signers."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._signers: dict[tuple[str, str, tuple[str, ...]], str | None] = {}

    @cached_property
    def text(self) -> bytes:
        raw = self._files.read(ALLOWED_SIGNERS, MIB) or b""
        if b"\0" in raw:
            raise GkError("BAD_CONFIG", f"{ALLOWED_SIGNERS} is not UTF-8 text", "save it as UTF-8")
        return b"\n".join(raw.removeprefix(b"\xef\xbb\xbf").splitlines()).strip()

    def with_rule(self, rule: Rule) -> str:
        """A digest of who may approve this key, and of what they approve."""
        terms = [
            rule.folder,
            rule.paths,
            rule.command,
            rule.freshness,
            rule.when,
            rule.signers,
            rule.required,
        ]
        return sha256(json.dumps(terms).encode() + self.text)[:20]

    def signer(self, record: Record, accepted: Sequence[str] = ()) -> str | None:
        """Which of `accepted` signed the record; with none given, which allowed signer did."""
        if "signature" not in record or not self._may_hold_key_of(record["signature"]):
            return None
        asked = (record["id"], record["signature"], tuple(accepted))
        if asked not in self._signers:
            self._signers[asked] = self._verify(record, accepted)
        return self._signers[asked]

    def _may_hold_key_of(self, signature: str) -> bool:
        """Spares starting ssh-keygen for each record that a key which was since replaced has signed."""
        return b64encode(_key_of(signature)) in self.text or b"cert-authority" in self.text.lower()

    def owner_of(self, public_key: str, accepted: Sequence[str]) -> str | None:
        """Which of `accepted` has that key. It says whom a signature will be from, and verifies nothing."""
        for words in map(str.split, self.text.decode(errors="replace").splitlines()):
            if words and not words[0].startswith("#") and (public_key in words or "cert-authority" in words):
                patterns = words[0].strip('"').split(",")
                for who in accepted:
                    if any(fnmatchcase(who, pattern) for pattern in patterns):
                        return who
        return None

    def _verify(self, record: Record, accepted: Sequence[str]) -> str | None:
        signature = record["signature"].encode(errors="replace")
        with _scratch(allowed=self.text + b"\n", signature=signature, record=signed_bytes(record)) as folder:
            where = ("-f", str(folder / "allowed"), "-s", str(folder / "signature"))
            for who in accepted or os.fsdecode(_keygen("find-principals", *where).stdout).split():
                with open(folder / "record", "rb") as signed:
                    if _keygen("verify", *where, "-n", _NAMESPACE, "-I", who, stdin=signed).returncode == 0:
                        return who
        return None
