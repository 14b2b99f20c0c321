"""The pull request, through GitHub's API: its head and labels as they are now, and gk's one comment on it."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from http.client import HTTPException
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from gkgate.evidence.record import sha256
from gkgate.github.acceptance import Labelling, Memo

_MAX_CHARACTERS = 65_000
_MAX_PAGES = 50
_TIMEOUT_SECONDS = 20
_JOB_LOGIN = "github-actions[bot]"
_MEMO = re.compile(r"\n<!-- memo ([\w+/=]*) -->\n")
# Whatever goes wrong with the API, the verdict stands.
_FAULTS = (OSError, HTTPException, ValueError, KeyError, TypeError, AttributeError)


class PullRequest:
    """Each `topic` has its own comment."""

    def __init__(self, api_url: str, token: str, repository: str, number: int, topic: str) -> None:
        self._api = api_url.rstrip("/")
        self._token = token
        self._url = f"{self._api}/repos/{repository}"
        self._number = number
        self._marker = f"<!-- gkgate {sha256(topic)[:12]} -->"

    def _call(self, method: str, url: str, body: str | None = None) -> tuple[Any, str]:
        """The reply, and its Link header."""
        headers = {"Accept": "application/vnd.github+json", "Content-Type": "application/json"}
        request = Request(url, json.dumps({"body": body}).encode() if body else None, headers, method=method)
        request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as reply:
            return json.loads(reply.read() or "null"), reply.headers.get("Link", "")

    def _pages(self, what: str) -> Iterator[dict[str, Any]]:
        url = f"{self._url}/issues/{self._number}/{what}?per_page=100"
        for _ in range(_MAX_PAGES):
            items, links = self._call("GET", url)
            yield from items
            following = re.search(r'<([^>]+)>; rel="next"', links)
            if not following or not following[1].startswith(f"{self._api}/"):
                return
            url = following[1]

    @cached_property
    def _login(self) -> str | None:
        """None for a job's or an app's token, which belongs to no user."""
        try:
            return str(self._call("GET", f"{self._api}/user")[0]["login"])
        except HTTPError:
            return None

    def _own_comments(self) -> list[dict[str, Any]]:
        """Oldest first. Anyone can paste the marker, so the author must match too."""
        marked = [each for each in self._pages("comments") if (each["body"] or "").startswith(self._marker)]
        if marked and self._login:
            return [each for each in marked if _author(each) == self._login]
        return [each for each in marked if _author(each).endswith("[bot]")]

    def memo(self) -> Memo | None:
        """Of the last report. Another app's comment is never believed: it may be a coding agent's."""
        with suppress(*_FAULTS):
            for comment in self._own_comments():
                if _author(comment) in (_JOB_LOGIN, self._login):
                    return _memo_in(comment)
        return None

    def labels(self) -> list[str] | None:
        """None if the API does not say. An event's own list is old when its job is run again."""
        with suppress(*_FAULTS):
            return [label["name"] for label in self._as_it_is()["labels"]]
        return None

    def base(self) -> dict[str, str] | None:
        with suppress(*_FAULTS):
            base = self._as_it_is()["base"]
            return {"ref": base["ref"], "sha": base["sha"]}
        return None

    def last_labelling(self, label: str) -> Labelling | None:
        with suppress(*_FAULTS):
            events = [each for each in self._pages("events") if each.get("event") == "labeled"]
            for event in reversed(events):
                if event["label"]["name"] == label:
                    return Labelling(
                        event["actor"]["login"], event["actor"].get("type") == "Bot", event["created_at"]
                    )
        return None

    def _as_it_is(self) -> dict[str, Any]:
        request: dict[str, Any] = self._call("GET", f"{self._url}/pulls/{self._number}")[0]
        return request

    def _has_moved_on(self, head: str) -> bool:
        with suppress(*_FAULTS):
            return bool(self._as_it_is()["head"]["sha"] != head)
        return False

    def comment(self, text: str, memo: Memo) -> str | None:
        """Returns why it could not be done. A late run leaves the report of a newer one standing."""
        hidden = base64.b64encode(memo.to_json()).decode()
        body = f"{self._marker}\n<!-- memo {hidden} -->\n{text}"[:_MAX_CHARACTERS]
        try:
            own = self._own_comments()
            earlier = _memo_in(own[0]) if own else None
            if (earlier and earlier.run > memo.run) or self._has_moved_on(memo.head):
                return "a newer run reports on this pull request"
            if own:
                self._call("PATCH", f"{self._url}/issues/comments/{int(own[0]['id'])}", body)
            else:
                self._call("POST", f"{self._url}/issues/{self._number}/comments", body)
                self._drop_duplicates()
        except HTTPError as error:
            cause = " (a fork's token is read-only; otherwise grant `pull-requests: write`)"
            return f"GitHub answered {error.code}{cause if error.code == 403 else ''}"
        except _FAULTS as error:
            return str(error)
        return None

    def _drop_duplicates(self) -> None:
        """Runs that start together each find no comment. All of them agree on which one stays."""
        own = self._own_comments()
        own.sort(key=lambda comment: ((_memo_in(comment) or Memo()).run, comment["id"]))
        for comment in own[:-1]:
            with suppress(HTTPError):  # another run was quicker
                self._call("DELETE", f"{self._url}/issues/comments/{int(comment['id'])}")


def _author(comment: dict[str, Any]) -> str:
    return str((comment["user"] or {}).get("login", ""))


def _memo_in(comment: dict[str, Any]) -> Memo | None:
    found = _MEMO.match(comment["body"].replace("\r\n", "\n"), comment["body"].index("-->") + 3)
    return Memo.from_json(base64.b64decode(found[1])) if found else None
