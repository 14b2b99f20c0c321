"""A scripted agent for `--host command`. Words in its prompt say what it does."""

import json
import os
import re
import sys
import time
from pathlib import Path

prompt, node = sys.stdin.read(), os.environ.get("GK_NODE", "")

if len(sys.argv) > 1:  # a draft or a review: the file holds the graph to answer with
    print(f"Tightened the graph.\n```yaml\n{Path(sys.argv[1]).read_text()}```")
    sys.exit()
if gate := re.search(r"WAIT FOR (\S+)", prompt):
    while not os.path.exists(gate[1]):
        time.sleep(0.05)
if "ASK FIRST" in prompt and "go ahead" not in prompt:
    question = {"state": "completed", "result": "ask-for-approval", "summary": "May I change <b>the API</b>?"}
    Path(os.environ["GK_STATUS_FILE"]).write_text(json.dumps(question) + "\n")
    sys.exit()
if written := re.search(r"WRITE (\S+)", prompt):
    Path(written[1]).write_text(f"made by {node}\n")
print(f"{node} is done. <img src=x onerror=alert(1)>")
if result := re.search(r"END WITH (\w+)", prompt):
    print(json.dumps({"result": result[1]}))
