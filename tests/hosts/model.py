"""A stand-in for the models' APIs: Anthropic's Messages and OpenAI's Responses, as server-sent events.

A model is a function from `Request` to a reply: `Say`, `Write`, `Shell`, `Call` or `Refuse`.
"""

import json
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

TOKENS_IN, TOKENS_CACHED, TOKENS_OUT = 100, 30, 20  # of every reply; the cached ones are part of the input


class Say(NamedTuple):
    text: str


class Write(NamedTuple):
    """Create a file with the host's own editing tool."""

    path: str
    content: str


class Shell(NamedTuple):
    command: str


class Call(NamedTuple):
    tool: str
    arguments: dict


class Refuse(NamedTuple):
    """An API error that hosts do not retry."""

    message: str


class Request:
    def __init__(self, body, host):
        self.body = body
        self.host = host
        self.model = body.get("model")
        self.text = json.dumps(body, ensure_ascii=False)
        self.tools = list(_tool_names(body.get("tools", [])))
        if host == "codex":
            outputs = [item["output"] for item in body["input"] if item.get("type", "").endswith("_output")]
        else:
            lists = [
                message["content"] for message in body["messages"] if isinstance(message["content"], list)
            ]
            outputs = [part.get("content", "") for parts in lists for part in parts if "tool_use_id" in part]
        self.results = [out if isinstance(out, str) else json.dumps(out) for out in outputs]

    def __contains__(self, text):
        return json.dumps(text, ensure_ascii=False)[1:-1] in self.text


def _tool_names(tools):
    for tool in tools:
        yield from _tool_names(tool["tools"]) if "tools" in tool else [tool.get("name", tool.get("type"))]


def script(*replies):
    """A model that gives these replies in turn, one for each tool result, and then says "done"."""
    return lambda request: (*replies, Say("done"))[min(len(request.results), len(replies))]


def _as_call(reply, host):
    if isinstance(reply, Write):
        path, content = reply
        added = "".join(f"+{line}\n" for line in content.splitlines())
        patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch\n"
        return {
            "claude": Call("Write", {"file_path": path, "content": content}),
            "codex": Call("apply_patch", {"input": patch}),
            "opencode": Call("write", {"filePath": path, "content": content}),
            "pi": Call("write", {"path": path, "content": content}),
        }[host]
    if isinstance(reply, Shell):
        if host == "codex":
            return Call("exec_command", {"cmd": reply.command, "yield_time_ms": 30_000})
        return Call("Bash" if host == "claude" else "bash", {"command": reply.command, "description": "Run"})
    return reply


def _messages_events(reply, model):
    name = uuid.uuid4().hex
    if isinstance(reply, Say):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    else:
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    usage = {"input_tokens": TOKENS_IN - TOKENS_CACHED, "cache_read_input_tokens": TOKENS_CACHED}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": model, "content": []}
    stop = {"stop_reason": "end_turn" if isinstance(reply, Say) else "tool_use"}
    return [
        {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 0}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": TOKENS_OUT}},
        {"type": "message_stop"},
    ]


def _responses_events(reply):
    name = uuid.uuid4().hex
    if isinstance(reply, Say):
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{name}", "content": content}
    elif reply.tool == "apply_patch":
        item = {"type": "custom_tool_call", "call_id": name, "name": reply.tool, **reply.arguments}
    else:
        namespace, _, tool = reply.tool.rpartition(".")
        item = {
            "type": "function_call",
            "call_id": name,
            "name": tool,
            "arguments": json.dumps(reply.arguments),
        }
        item |= {"namespace": namespace} if namespace else {}
    usage = {
        "input_tokens": TOKENS_IN,
        "input_tokens_details": {"cached_tokens": TOKENS_CACHED},
        "output_tokens": TOKENS_OUT,
        "total_tokens": TOKENS_IN + TOKENS_OUT,
    }
    return [
        {"type": "response.created", "response": {"id": name}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": name, "usage": usage}},
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        _, host, *_, endpoint = self.path.partition("?")[0].split("/")  # each host has its own base URL
        if endpoint not in ("messages", "responses"):
            return self.send_error(404)
        request = Request(body, host)
        if host == "opencode" and "title generator" in request:
            reply = Say("A title")
        else:
            self.server.requests.append(request)
            reply = _as_call(self.server.model(request), host)
        if isinstance(reply, Refuse):
            error = {"type": "error", "error": {"type": "invalid_request_error", "message": reply.message}}
            return self._send(400, "application/json", json.dumps(error))
        events = _responses_events(reply) if host == "codex" else _messages_events(reply, request.model)
        stream = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
        return self._send(200, "text/event-stream", stream)

    def _send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    """Answers on a socket that was opened inside a namespace."""

    def __init__(self, listener, model):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.model = model
        self.requests = []
