"""One comment on the pull request, updated in place."""

import json
import re
from collections.abc import Iterator
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from gkgate.evidence.record import sha256

_MAX_CHARACTERS = 65_000
_MAX_PAGES = 50
_TIMEOUT_SECONDS = 20


class _Api:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.rstrip("/")
        self._token = token

    def call(self, method: str, url: str, body: dict[str, str] | None = None) -> tuple[Any, str]:
        """The reply, and its Link header."""
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        request = Request(url, json.dumps(body).encode() if body else None, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as reply:
            return json.load(reply), reply.headers.get("Link", "")

    def pages(self, url: str) -> Iterator[dict[str, Any]]:
        for _ in range(_MAX_PAGES):
            items, links = self.call("GET", url)
            yield from items
            following = re.search(r'<([^>]+)>; rel="next"', links)
            if not following or not following[1].startswith(f"{self.url}/"):
                return
            url = following[1]

    def login(self) -> str | None:
        """None for a job's or an app's token, which belongs to no user."""
        try:
            return str(self.call("GET", f"{self.url}/user")[0]["login"])
        except HTTPError:
            return None


def post_comment(api_url: str, token: str, repository: str, number: int, topic: str, text: str) -> str | None:
    """Returns why it could not be done, which never changes a verdict. Each `topic` has its own comment."""
    api = _Api(api_url, token)
    marker = f"<!-- gkgate {sha256(topic)[:12]} -->"
    body = {"body": f"{marker}\n{text}"[:_MAX_CHARACTERS]}
    issues = f"{api.url}/repos/{repository}/issues"
    try:
        marked = [
            each
            for each in api.pages(f"{issues}/{number}/comments?per_page=100")
            if (each["body"] or "").startswith(marker)
        ]
        login = api.login() if marked else None
        for comment in marked:  # anyone can paste the marker, so the author must match too
            author = comment["user"] or {}
            if author.get("login") == login if login else author.get("login", "").endswith("[bot]"):
                api.call("PATCH", f"{issues}/comments/{int(comment['id'])}", body)
                return None
        api.call("POST", f"{issues}/{number}/comments", body)
    except HTTPError as error:
        cause = " (a fork's token is read-only; otherwise grant `pull-requests: write`)"
        return f"GitHub answered {error.code}{cause if error.code == 403 else ''}"
    except (OSError, HTTPException, ValueError, KeyError, TypeError, AttributeError) as error:
        return str(error)
    return None
