"""A stand-in for `gh pr list|create|edit`, with the options and output that its manual gives them."""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path


def on_remote(branch):
    return subprocess.run(
        ["git", "-C", os.environ["FORGE"], "rev-parse", "-q", "--verify", branch], capture_output=True
    ).stdout


def main():
    parser = argparse.ArgumentParser(allow_abbrev=False)
    verbs = parser.add_subparsers(required=True).add_parser("pr").add_subparsers(dest="verb", required=True)
    listing, create, edit = (
        verbs.add_parser(verb, allow_abbrev=False) for verb in ("list", "create", "edit")
    )
    listing.add_argument("--head")
    listing.add_argument("--state", choices=("open", "closed", "merged", "all"), default="open")
    listing.add_argument("--json", required=True)
    create.add_argument("--head", required=True)
    create.add_argument("--base", default="main")
    create.add_argument("--title", required=True)
    edit.add_argument("url")
    for each in (listing, create):
        each.add_argument("--repo")
    for each in (create, edit):
        each.add_argument("--body-file", type=argparse.FileType(encoding="utf-8"), required=True)
    args = parser.parse_args()

    store = Path(os.environ["FORGE"], "pulls.json")
    pulls = json.loads(store.read_text()) if store.exists() else []
    if os.environ.get("LOGGED_OUT"):
        print("To get started with GitHub CLI, please run:  gh auth login", file=sys.stderr)
        sys.exit(4)
    if args.verb == "list":
        found = [pull for pull in pulls if pull["head"].rpartition(":")[2] == args.head]
        print(json.dumps([{field: pull[field] for field in args.json.split(",")} for pull in found]))
    elif args.verb == "edit":
        next(pull for pull in pulls if pull["url"] == args.url)["body"] = args.body_file.read()
        print(args.url)
    elif (
        not on_remote(args.head.rpartition(":")[2])
        or not on_remote(args.base)
        or any(pull["head"] == args.head for pull in pulls)
    ):
        sys.exit("pull request create failed")
    else:
        print(url := f"https://github.example/o/r/pull/{len(pulls) + 1}")
        fields = {"head": args.head, "base": args.base, "title": args.title, "body": args.body_file.read()}
        pulls.append({"url": url, "repo": args.repo, **fields})
    store.write_text(json.dumps(pulls))


if __name__ == "__main__":
    main()
