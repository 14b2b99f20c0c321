"""The five hosts, by id."""

from gkgate.base.errors import GkError, did_you_mean
from gkgate.hosts.claude import Claude
from gkgate.hosts.codex import Codex
from gkgate.hosts.cursor import Cursor
from gkgate.hosts.host import Host
from gkgate.hosts.omp import Omp
from gkgate.hosts.opencode import OpenCode

HOSTS: dict[str, Host] = {host.id: host for host in (Claude(), Cursor(), OpenCode(), Codex(), Omp())}


def host_named(name: str) -> Host:
    host = HOSTS.get(Omp.id if name == "omp" else name)
    if host is None:
        hint = did_you_mean(name, HOSTS, f"choose one of {', '.join(HOSTS)}")
        raise GkError("BAD_TARGET", f"there is no host '{name}'", hint, {"valid": list(HOSTS)})
    return host
