"""Signing records with the user's git SSH key, and checking who signed one."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from gkgate.base.errors import GkError
from gkgate.base.files import MIB, Files
from gkgate.evidence.policy import Rule
from gkgate.evidence.record import Record, sha256, signed_bytes
from gkgate.git.process import git_line
from gkgate.git.project import STATE_DIR

ALLOWED_SIGNERS = f"{STATE_DIR}/allowed_signers"
_NAMESPACE = "gkgate"  # keeps a commit's signature from passing as an approval


def _keygen(
    *args: str, stdin: bytes = b"", program: str = "ssh-keygen"
) -> subprocess.CompletedProcess[bytes]:
    try:
        return subprocess.run([program, "-Y", *args], input=stdin, capture_output=True)
    except FileNotFoundError:
        raise GkError("SIGNING_FAILED", f"{program} is not on PATH", "install OpenSSH 8.2 or newer") from None


@contextmanager
def _scratch(**files: bytes) -> Iterator[Path]:
    import tempfile

    with tempfile.TemporaryDirectory(prefix="gk-") as folder:
        for name, content in files.items():
            Path(folder, name).write_bytes(content)
        yield Path(folder)


class SigningKey:
    """git's `user.signingKey`: a key file, or a public key whose private half is in an agent."""

    def __init__(self, root: Path) -> None:
        setting = git_line(root, "config", "--type=path", "user.signingKey") or ""
        self._program = git_line(root, "config", "--type=path", "gpg.ssh.program") or "ssh-keygen"
        self._literal = setting.removeprefix("key::") if setting.startswith(("key::", "ssh-")) else ""
        self._file = root / setting
        if not self._literal and not self._file.is_file():
            cause = f"'{setting}' is not an SSH key file" if setting else "is not set"
            hint = "git config user.signingKey ~/.ssh/id_ed25519.pub"
            raise GkError("SIGNING_KEY_MISSING", f"git's user.signingKey {cause}", hint)

    def sign(self, record: Record) -> str:
        with _scratch(key=self._literal.encode(), record=signed_bytes(record)) as folder:
            key = folder / "key" if self._literal else self._file
            args = ("sign", "-n", _NAMESPACE, "-f", str(key), str(folder / "record"))
            done = _keygen(*args, program=self._program)
            if done.returncode:
                said = done.stderr.decode(errors="replace").strip()
                raise GkError("SIGNING_FAILED", f"nothing was recorded, because signing failed: {said}")
            return (folder / "record.sig").read_text()


class Keyring:
    """One snapshot's allowed_signers."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._verified: dict[tuple[str, str, str], bool] = {}

    @property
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
        if "signature" not in record or not self.text:
            return None
        signature = record["signature"]
        with _scratch(allowed=self.text + b"\n", signature=signature.encode(errors="replace")) as folder:
            where = ("-f", str(folder / "allowed"), "-s", str(folder / "signature"))
            for who in accepted or os.fsdecode(_keygen("find-principals", *where).stdout).split():
                if (asked := (record["id"], signature, who)) not in self._verified:
                    done = _keygen("verify", *where, "-n", _NAMESPACE, "-I", who, stdin=signed_bytes(record))
                    self._verified[asked] = done.returncode == 0
                if self._verified[asked]:
                    return who
        return None
