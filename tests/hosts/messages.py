"""What hosts send to the hook."""

import json


def message(repo, tool, fields, event="PreToolUse", **more):
    call = {"hook_event_name": event, "tool_name": tool, "tool_input": fields, "cwd": str(repo.path)}
    return json.dumps(call | more)


def refusal(repo, tool, fields, **more):
    said = repo.gk("kit", "hook", code=None, stdin=message(repo, tool, fields, **more))
    assert (said.code, said.out) == ((2, "") if said.err else (0, "{}\n"))
    return said.err


def edits(path):
    """How each host changes a file."""
    patch = f"*** Begin Patch\n*** Add File: fine.txt\n+a\n*** Update File: {path}\n@@\n+b\n*** End Patch"
    return [
        ("Write", {"file_path": path, "content": "a"}),
        ("Delete", {"path": path}),
        ("edit", {"filePath": path}),
        ("edit", {"input": f"[{path}#A1B2]\nPUT >$:\n+a"}),
        ("edit", {"input": f'[fine.txt#A1B2]\nMV "{path}"'}),
        ("apply_patch", {"command": patch}),
        ("apply_patch", {"patchText": f"*** Update File: fine.txt\n*** Move to: {path}\n"}),
        ("Bash", {"command": f"apply_patch <<'EOF'\n{patch}\nEOF"}),
    ]
