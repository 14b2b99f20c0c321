"""Stands in for codebase-memory-mcp, which downloads its own binary: the same tools, on real stdio."""

import json
import os
import sys
import time

# For each tool, its required arguments and the optional ones that gk uses.
TOOLS = {
    "index_repository": ({"repo_path"}, {"mode", "name"}),
    "search_graph": ({"project"}, {"query", "name_pattern", "limit", "format"}),
    "query_graph": ({"query", "project"}, set()),
    "trace_path": ({"function_name", "project"}, {"direction", "depth", "mode"}),
    "get_code_snippet": ({"qualified_name", "project"}, set()),
}
SYMBOLS = ["demo.app.save_order_later", "demo.app.save_order"]


def call(name, arguments):
    required, optional = TOOLS[name]
    if not required <= arguments.keys() <= required | optional or arguments.get("project") == "unknown":
        return {"content": [{"type": "text", "text": "project not found"}], "isError": True}
    answer = {"tool": name, "arguments": arguments}
    if arguments.get("format") == "json":
        answer |= {"cols": ["qn", "label"], "rows": [[symbol, "Function"] for symbol in SYMBOLS]}
    return {"content": [{"type": "text", "text": json.dumps(answer)}], "isError": False}


def serve(mood):
    greeted = False
    for line in sys.stdin:
        request = json.loads(line)
        if request["method"] == "initialize":
            greeted = True
            about = {"name": "stand-in", "version": "0"}
            result = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}, "serverInfo": about}
        elif request["method"] == "tools/list":
            result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
        elif request["method"] == "tools/call" and greeted:
            if mood == "dies":
                sys.exit("out of memory")
            if mood == "hangs":
                print(f"pid {os.getpid()}", file=sys.stderr, flush=True)
                time.sleep(60)
            result = call(request["params"]["name"], request["params"]["arguments"])
        else:
            continue
        if mood == "chatty":
            print("not JSON")
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)


if __name__ == "__main__":
    serve(sys.argv[-1])
