"""The soak test's callers, and the person who sees to runs that have stopped."""

import hashlib
import hmac
import json
import re
import secrets
import time
from collections import Counter
from contextlib import suppress

import httpx

from benchmarks.soak_project import SECRET

PAUSES = {"hook": 0.7, "api": 1.2, "event": 1.5, "approval": 4, "shell": 4, "chat": 3}
"""The seconds between two jobs of each kind."""


class Load:
    def __init__(self, api, project):
        self._api = api
        self._project = project
        self.acknowledged = set()
        self.none_failed_at = time.monotonic()
        self.wrong_answers = []
        self.counts = Counter()
        self.failures = Counter()

    def send(self, kind, number):
        """One job, sent again with the same key until it is acknowledged."""
        token = f"{kind}-{number}"
        data = {"t": token, "text": secrets.token_hex(2000)}
        while True:
            with suppress(httpx.TransportError):
                answer = self._post(kind, number, data)
                if answer.is_success:
                    break
                if answer.status_code == 503:
                    self.counts["requests refused with 503"] += 1
                else:
                    self.wrong_answers.append(f"{token}: {answer.text}")
                    if answer.is_client_error:
                        return
            time.sleep(0.5)
        self.acknowledged.add(token)
        if kind in ("api", "chat"):
            self._follow(answer.json()["id"], hang_up=number % 3 == 0)

    def _post(self, kind, number, data):
        token = data["t"]
        key = {"Idempotency-Key": token}
        if kind == "hook":
            body = json.dumps(data).encode()
            signature = hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()
            headers = {"X-Hub-Signature-256": f"sha256={signature}", "X-GitHub-Delivery": token}
            return self._api.post("/hooks/hook", content=body, headers=headers | {"Content-Type": "application/json"})
        if kind == "event":
            return self._api.post("/api/v1/events/jobs", json=data, headers=key)
        if kind == "chat":
            run = {"agent": "chat", "message": token, "thread": f"thread-{number // 10}", "user": f"u{number // 50}"}
        elif kind == "api":
            run = {"agent": "a", "skill": "work", "inputs": data}
        else:
            run = {"agent": "a", "skill": kind, "inputs": {"t": token}}
        return self._api.post("/api/v1/runs", json=run, headers=key)

    def _follow(self, run_id, hang_up):
        with suppress(httpx.TransportError), self._api.stream("GET", f"/api/v1/runs/{run_id}/events") as stream:
            self.counts["streams"] += 1
            for _ in stream.iter_lines():
                if hang_up:
                    return

    def attend(self):
        """Approve, settle unknown outcomes by looking in the ledger, and resume what has failed."""
        with suppress(httpx.HTTPError):
            waits = [wait for run in self._runs("waiting") for wait in run["waits"] if not wait["answer"]]
            for wait in waits:
                if wait["kind"] == "approval":
                    decision = "approve"
                else:
                    [line] = wait["arguments"].values()
                    decision = "skip" if line in self._project.ledger else "retry"
                if self._tell(wait["root"], "decisions", {"decision": decision, "call": wait["id"]}):
                    self.counts["approvals" if decision == "approve" else "unknown outcomes settled"] += 1
            asked, failed = time.monotonic(), self._runs("failed")
            if not failed:
                self.none_failed_at = asked
            for run in reversed(failed):
                if self._tell(run["id"], "resume", {}):
                    self.failures[re.sub(r"\d+|/\S+", "…", run["error"])[:150]] += 1

    def _tell(self, run_id, what, body):
        return self._api.post(f"/api/v1/runs/{run_id}/{what}", json=body | {"wait": False}).is_success

    def _runs(self, status):
        return self._api.get("/api/v1/runs", params={"status": status, "limit": 1000}).raise_for_status().json()
