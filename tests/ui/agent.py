"""A scripted agent for `--host command`. Words in its prompt say what it does."""

import json
import os
import re
import shutil
import sys
import time
from pathlib import Path

prompt, node = sys.stdin.read(), os.environ.get("GK_NODE", "")


def report(**status):
    Path(os.environ["GK_STATUS_FILE"]).write_text(json.dumps(status) + "\n")


if len(sys.argv) > 1:  # a draft or a review: the file holds the graph to answer with
    print(f"Tightened the graph.\n```yaml\n{Path(sys.argv[1]).read_text()}```")
    sys.exit()
if chatter := re.search(r"PRINT LINES OF (\S+)", prompt):  # as they are added, up to the line END
    with open(chatter[1]) as lines:
        while (line := lines.readline()) != "END\n":
            print(line, end="", flush=True)
            time.sleep(0 if line else 0.05)
if "NEEDS A HINT" in prompt:
    if "the hint" not in prompt:
        report(state="failed", tokens=100, cost_usd=0.25)
        sys.exit()
    report(state="completed", tokens=20, cost_usd=0.5)
if gate := re.search(r"WAIT FOR (\S+)", prompt):
    while not os.path.exists(gate[1]):
        time.sleep(0.05)
if "ASK FIRST" in prompt and "go ahead" not in prompt:
    report(state="completed", result="ask-for-approval", summary="May I change <b>the API</b>?")
    sys.exit()
if written := re.search(r"WRITE (\S+)", prompt):
    Path(written[1]).write_text(f"made by {node}\n")
if copied := re.search(r"COPY FROM (\S+)", prompt):
    shutil.copytree(copied[1], ".", dirs_exist_ok=True)
print(f"{node} is done. <img src=x onerror=alert(1)>")
if result := re.search(r"END WITH (\w+)", prompt):
    print(json.dumps({"result": result[1]}))
if listed := re.search(r"LIST (\S+)", prompt):
    print(json.dumps({"items": [{"title": title} for title in listed[1].split(",")]}))
