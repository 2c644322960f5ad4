"""A scripted OpenAI-compatible server on loopback.

    with ScriptedModel() as model:
        model.call(("memory_get", {"key": "city"}))
        model.say("Oslo")
        ...  # a Model with `model: openai/scripted` and `base_url: {model.url}`
        assert model.requests[1]["messages"][-1]["role"] == "tool"

Each reply counts 10 input tokens and 5 output tokens, unless it is given `usage=`.

/v1/embeddings needs no script: it answers with `vector(text)`, or with what `fail_embedding` has queued.
"""

import contextlib
import itertools
import json
import re
import select
import socket
import threading
import zlib
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Reply:
    content: str | None = None
    calls: tuple = ()
    finish_reason: str | None = "stop"
    delay: float = 0
    """Seconds to wait before answering. The wait ends when the client hangs up."""
    linger: float = 0
    """Seconds to hold the answer open after its last byte."""
    usage: dict | None = field(default_factory=lambda: {"prompt_tokens": 10, "completion_tokens": 5})
    fields: dict = field(default_factory=dict)
    """More keys of the assistant's message, such as `refusal`."""
    status: int = 200
    headers: dict | None = None
    body: str | list[str] | None = None
    """Sent in place of a completion: text as the whole body, a list as the events of a stream."""


def text(content, **options):
    return Reply(content=content, **options)


def calls(*tool_calls, finish_reason="tool_calls", **options):
    """Each call is `(name, arguments)`, with the arguments as a dict or as raw text."""
    return Reply(calls=tool_calls, finish_reason=finish_reason, **options)


def error(status, message, **options):
    return Reply(status=status, body=json.dumps({"error": {"message": message}}), **options)


def vector(text, size=64):
    """A unit vector of the text's words, so texts that share words are near each other."""
    counts = [0.0] * size
    for word in re.findall(r"\w+", text.lower()) or [""]:
        counts[zlib.crc32(word.encode()) % size] += 1
    length = sum(count * count for count in counts) ** 0.5
    return [count / length for count in counts]


class ScriptedModel:
    def __init__(self):
        self.requests = []
        """The body of every request, refused ones too."""
        self.headers = []
        """The headers of every request, with lowercase names."""
        self.embeddings = []
        """The body of every request for embeddings, with its `headers`. These are not among `requests`."""
        self.vector = vector
        """Gives a text's embedding. A test may put its own function here."""
        self._embedding_faults = deque()
        self.hung_up = threading.Event()
        """Set once a client closes its connection during a `delay` or a `linger`."""
        self._queue = deque()
        self._respond = lambda body: error(400, "the scripted model has no reply left")
        self._lock = threading.Lock()
        self._call_numbers = itertools.count(1)

    def __enter__(self):
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def queue(self, *replies):
        self._queue.extend(replies)

    def say(self, content, **options):
        self.queue(text(content, **options))

    def call(self, *tool_calls, **options):
        self.queue(calls(*tool_calls, **options))

    def fail(self, status, message, **options):
        self.queue(error(status, message, **options))

    def fail_embedding(self, status, message, **options):
        """The gateway gives up at once on status 400, and after three attempts on 500."""
        self._embedding_faults.append(error(status, message, **options))

    def embed(self, body, headers):
        with self._lock:
            self.embeddings.append(body | {"headers": headers})
            if self._embedding_faults:
                return self._embedding_faults.popleft()
        if not all(body["input"]):
            return error(400, "an input is empty")
        data = [{"object": "embedding", "index": i, "embedding": self.vector(it)} for i, it in enumerate(body["input"])]
        usage = dict.fromkeys(("prompt_tokens", "total_tokens"), 10 * len(data))
        return Reply(body=json.dumps({"object": "list", "model": body["model"], "data": data, "usage": usage}))

    def respond(self, function):
        """Answer with `function(body)` whenever the queue is empty. Each connection calls it on its own thread."""
        self._respond = function

    def reply_to(self, body, headers):
        problem = next(self.problems(body), None)
        with self._lock:
            self.headers.append(headers)
            self.requests.append(body)
            if problem:
                return error(400, problem)
            if self._queue:
                return self._queue.popleft()
        return self._respond(body)

    def problems(self, body):
        """Why the real API would refuse this request."""
        if not body.get("messages"):
            yield "'messages' is empty"
        if body.get("tools") == []:
            yield "'tools' is empty"
        names = [tool["function"]["name"] for tool in body.get("tools", [])]
        if len(set(names)) < len(names):
            yield "two tools have one name"
        yield from _name_problems(names)
        yield from _history_problems(body["messages"])

    def message(self, reply):
        message = {"role": "assistant", "content": reply.content}
        for name, arguments in reply.calls:
            function = {"name": name, "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments)}
            call = {"id": f"call_{next(self._call_numbers)}", "type": "function", "function": function}
            message.setdefault("tool_calls", []).append(call)
        return message | reply.fields


def _name_problems(names):
    return (f"invalid tool name {name!r}" for name in names if not re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name))


def _history_problems(messages):
    unanswered = []
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in unanswered:
                yield f"the result {message.get('tool_call_id')!r} answers no tool call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            break
        tool_calls = message.get("tool_calls") or []
        if _blank(message.get("content")) and not tool_calls:
            yield f"a message of the role {message['role']} is blank"
        for call in tool_calls:
            if call["id"] in unanswered:
                yield f"two tool calls have the id {call['id']!r}"
            unanswered.append(call["id"])
            yield from _name_problems([call["function"]["name"]])
            try:
                json.loads(call["function"]["arguments"])
            except (TypeError, ValueError):
                yield f"the arguments of {call['id']!r} are not JSON"
    if unanswered:
        yield f"these tool calls have no result: {unanswered}"


def _blank(content):
    if isinstance(content, list):
        return not content or any(part["type"] == "text" and _blank(part["text"]) for part in content)
    return not (content or "").strip()


def _pieces(whole):
    size = len(whole) // 3 + 1
    return [whole[start : start + size] for start in range(0, len(whole), size)]


def _deltas(message):
    yield {"role": "assistant", "content": ""}
    for key, value in message.items():
        if key not in ("role", "tool_calls") and value:
            yield from ({key: piece} for piece in (_pieces(value) if isinstance(value, str) else [value]))
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in _pieces(call["function"]["arguments"]):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _completion(request, reply, message):
    """The body of a plain answer, or the events of a streamed one."""
    envelope = {"id": "chatcmpl-1", "created": 1, "model": request["model"]}
    usage = reply.usage and reply.usage | {
        "total_tokens": reply.usage["prompt_tokens"] + reply.usage["completion_tokens"]
    }
    end = {"index": 0, "finish_reason": reply.finish_reason}
    if not request.get("stream"):
        choices = [end | {"message": message}]
        return json.dumps(envelope | {"object": "chat.completion", "choices": choices, "usage": usage})

    chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in _deltas(message)]
    if reply.finish_reason:
        chunks.append({"choices": [end | {"delta": {}}]})
        if request.get("stream_options", {}).get("include_usage"):
            chunks.append({"choices": [], "usage": usage})
    events = [json.dumps(envelope | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
    return [f"data: {event}\n\n" for event in events + ["[DONE]"] * bool(reply.finish_reason)]


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, model):
        self.model = model
        self.connections = set()
        super().__init__(("127.0.0.1", 0), _Handler)

    def server_close(self):
        super().server_close()
        for connection in list(self.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def do_POST(self):
        model = self.server.model
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = model.embed if self.path.endswith("/embeddings") else model.reply_to
        reply = answer(request, {name.lower(): value for name, value in self.headers.items()})
        self._wait(reply.delay)

        body = _completion(request, reply, model.message(reply)) if reply.body is None else reply.body
        streamed = isinstance(body, list)
        self.send_response(reply.status)
        self.send_header("Content-Type", "text/event-stream" if streamed else "application/json")
        self.send_header("Transfer-Encoding", "chunked")
        for name, value in (reply.headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        for part in filter(None, body if streamed else [body]):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(part.encode()), part.encode()))
        self._wait(reply.linger)
        self.wfile.write(b"0\r\n\r\n")

    def _wait(self, seconds):
        if not seconds:
            return
        watch = select.poll()
        watch.register(self.connection, select.POLLIN)
        if watch.poll(seconds * 1000):
            self.server.model.hung_up.set()
            raise ConnectionAbortedError
