"""Which events deserve an alert, and what it says. It never reads a payload, so it holds no arguments or output."""

from collections import Counter, deque
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Literal

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Fault
from agentsd.contracts.events import Event
from agentsd.manifests.alert import Alert, Occasion
from agentsd.service.core import Core
from agentsd.service.log_messages import message_of, waiting_for
from agentsd.store.monitoring import UNWANTED_SKIPS, Beginnings, ReadOn, Unanswered

WATCHED = (
    *(events.RUN_FAILED, events.WAIT_STARTED, *events.HEALTH),
    *(events.TRIGGER_FIRED, events.TRIGGER_SKIPPED, events.TRIGGER_FAILED),
)

_MAX_TEXT = 600
_SHOWN = 5
_REMEDIES = {
    "approval": "platform approve {run}, or platform reject {run}",
    "question": "platform answer {run} TEXT",
    "unknown": "platform resume {run} --retry, or --skip",
}


class Notice(Struct, frozen=True, kw_only=True, omit_defaults=True):
    occasion: Occasion | Literal["summary"]
    at: datetime
    text: str
    seq: int | None = None
    """The event that it tells of, or the last of them."""
    agent: str | None = None
    run: str | None = None
    trigger: str | None = None
    remedy: str | None = None
    """The command to go on with."""
    counts: dict[str, int] = {}
    """For a summary: what was held back, by occasion."""


class Reader:
    """Reads one receiver's notices from the journal, in order."""

    def __init__(self, core: Core, alert: Alert, through: int, skips: Mapping[str, int]) -> None:
        self._core = core
        self._alert = alert
        self.through = through
        self._skips = Counter(skips)
        self._unread: deque[Notice] = deque()

    async def next(self) -> Notice | None:
        while not self._unread and await self._read_page():
            pass
        return self._unread.popleft() if self._unread else None

    async def summary(self, first: Notice) -> Notice:
        """One notice for this and all that have followed it. It shows the first few, and counts the rest."""
        shown, last, counts, more = [first], first, Counter[str]([first.occasion]), True
        while more:
            more = await self._read_page()
            while self._unread:
                last = self._unread.popleft()
                counts[last.occasion] += 1
                if len(shown) < _SHOWN:
                    shown.append(last)
        return _summary(shown, last, counts) if len(shown) > 1 else first

    async def _read_page(self) -> bool:
        """Whether there is more."""
        store = self._core.store
        page, live = await store.ask(ReadOn(self.through, WATCHED)), await self._core.live()
        read = [Event.of(row) for row in page.rows]
        roots = {it.root for it in read if it.root and it.type in (events.RUN_FAILED, events.WAIT_STARTED)}
        begun = await store.ask(Beginnings(sorted(roots))) if roots else {}
        read = [it for it in read if not (it.root in begun and begun[it.root].origin.rehearsal)]
        waits = [it.seq for it in read if it.type == events.WAIT_STARTED and it.data["kind"] in _REMEDIES]
        unanswered = await store.ask(Unanswered(waits)) if waits else {}
        self._unread.extend(filter(None, (self._notice(it, live.name if live else str, unanswered) for it in read)))
        self.through = page.through
        return page.more

    def _notice(self, event: Event, name: Callable[[str], str], unanswered: Mapping[int, str]) -> Notice | None:
        agent = name(event.agent) if event.agent else None
        if not (found := self._occasion(event, agent, event.seq in unanswered)):
            return None
        occasion, text, remedy = found
        wanted = occasion in self._alert.on or (occasion == "budget" and "failed" in self._alert.on)
        involved = {agent, name(unanswered.get(event.seq, ""))}
        if not wanted or (occasion != "health" and self._alert.agents and involved.isdisjoint(self._alert.agents)):
            return None
        return Notice(
            occasion=occasion,
            at=event.at,
            text=text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…",
            seq=event.seq,
            agent=agent,
            run=event.root,
            trigger=event.data.get("trigger"),
            remedy=remedy and remedy.format(run=event.root),
        )

    def _occasion(self, event: Event, agent: str | None, is_open: bool) -> tuple[Occasion, str, str | None] | None:
        data, run, trigger = event.data, f"{agent}: run {event.root}", event.position or ""
        match event.type:
            case events.RUN_FAILED if event.run == event.root:
                if data.get("fault") == Fault.BUDGET:
                    return "budget", f"{run} hit its budget: {data.get('error')}", "platform logs --run {run}"
                return "failed", f"{run} failed: {data.get('error')}", "platform logs --run {run}"
            case events.WAIT_STARTED if is_open:
                return "waiting", f"{run} is {waiting_for(data)}", _REMEDIES[data["kind"]]
            case events.TRIGGER_FAILED:
                return "trigger_failed", f"{agent}: {message_of(event)}", None
            case events.TRIGGER_FIRED:
                self._skips.pop(trigger, None)
            case events.TRIGGER_SKIPPED if data.get("tick") is not None and data.get("cause") in UNWANTED_SKIPS:
                self._skips[trigger] += 1
                if self._skips[trigger] == self._alert.skips:
                    return "skipping", f"{agent}: {self._alert.skips} times in a row, {message_of(event)}", None
            case events.STORE_HEALTH if data["state"] == "down":
                pass  # it could be stored only once it was over, and receivers were told at the time
            case kind if kind in events.HEALTH:
                return "health", message_of(event), None
        return None


def _summary(shown: list[Notice], last: Notice, counts: Counter[str]) -> Notice:
    total, kinds = counts.total(), ", ".join(f"{count:,} {occasion}" for occasion, count in counts.most_common())
    lines = [f"{total:,} alerts were held back ({kinds}):", *(f"- {it.text[:200]}" for it in shown)]
    if total > len(shown):
        lines.append(f"- and {total - len(shown):,} more")
    remedy = "platform logs --level warning, and platform approvals"
    return Notice(
        occasion="summary", at=last.at, text="\n".join(lines), seq=last.seq, remedy=remedy, counts=dict(counts)
    )
