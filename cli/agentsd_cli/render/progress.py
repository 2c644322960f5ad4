"""Shows a run's steps, calls and tokens as they happen."""

from datetime import datetime

from agentsd.contracts import events
from agentsd.contracts.events import Event
from agentsd.contracts.money import dollars
from agentsd.contracts.runs import Run, Wait
from agentsd.contracts.values import encode
from agentsd.runtime.effects import PROGRESS
from agentsd_cli.terminal import Terminal, ago, brief, counted


class Progress:
    def __init__(self, terminal: Terminal) -> None:
        self._err = terminal.err
        self._began: dict[tuple[str | None, str | None], datetime] = {}
        self._speaker: tuple[str | None, str | None] | None = None
        self._unspoken: dict[tuple[str | None, str | None], list[str]] = {}
        self._said: list[str] = []
        self._narrated: set[tuple[str | None, str]] = set()
        """The skills that tell their own progress, by run and position. Their steps, calls and tokens are not shown."""
        self.last_said = ""
        """The text that was streamed last, if nothing has been shown since."""

    def __call__(self, event: Event) -> None:
        place = event.run, event.position
        if event.type == events.MODEL_DELTA:
            if not self._is_narrated(event):
                self._speak(place, event.payload)
        elif event.type in (events.MODEL_FINISHED, events.MODEL_FAILED):
            self._unspoken.pop(place, None)
            if place == self._speaker:
                self.end_line()
        if line := self._describe(event):
            self.end_line()
            self.last_said = ""
            self._err.line(*line)

    def end_line(self) -> None:
        if self._speaker:
            self._err.line()
            self._speaker, self.last_said, self._said = None, "".join(self._said), []

    def _speak(self, place: tuple[str | None, str | None], text: str) -> None:
        """Of models that answer at once, one is shown at a time."""
        self._speaker = self._speaker or place
        self._unspoken.setdefault(place, []).append(text)
        if place == self._speaker:
            pieces = self._unspoken.pop(place)
            self._said += pieces
            self._err.write("".join(pieces), None if place[1] and place[1].startswith("turn") else "dim")
            self._err.flush()

    def _is_narrated(self, event: Event) -> bool:
        if not self._narrated:
            return False
        position = event.position or ""
        ends = (0, *(index + 1 for index, character in enumerate(position) if character == "/"))
        return any((event.run, position[:end]) in self._narrated for end in ends)

    def _describe(self, event: Event) -> tuple[str, str] | None:
        place, data = (event.run, event.position), event.data
        name = f"{event.agent}: {event.position}" if event.run != event.root else event.position
        match event.type:
            case events.ENGINE_STALLED:
                return f"The run waits, since {data['reason']}", "yellow"
            case events.LOG if data.get("logger") == PROGRESS:
                self._narrated.add((event.run, "".join((event.position or "").rpartition("/")[:2])))
                return f"▸ {event.agent}: {event.payload}" if event.run != event.root else f"▸ {event.payload}", "cyan"
            case events.TOOL_DENIED | events.TOOL_FAILED if self._is_narrated(event):
                return f"  ✗ {data['tool']}: {brief(data['error'], 200)}", "yellow"
            case _ if event.type not in (events.STEP_FAILED, events.STEP_RETRYING) and self._is_narrated(event):
                return None
            case events.STEP_STARTED:
                self._began[place] = event.at
                return f"▸ {name}" + (f" ({counted(data['items'], 'item')})" if "items" in data else ""), "dim"
            case events.STEP_FINISHED:
                took = (event.at - self._began.pop(place, event.at)).total_seconds()
                return f"✓ {name}" + (f" {took:.1f}s" if took >= 0.1 else ""), "green"
            case events.STEP_SKIPPED:
                return f"- {name} skipped" + (f": {data['reason']}" if "reason" in data else ""), "dim"
            case events.STEP_FAILED:
                return f"✗ {name}: {brief(data['error'], 200)}", "yellow" if data.get("tolerated") else "red"
            case events.STEP_RETRYING:
                return (
                    f"↻ attempt {data['attempt']} in {data['pause']:g}s, after: {brief(data['error'], 200)}",
                    "yellow",
                )
            case events.TOOL_STARTED | events.TOOL_ADMITTED if event.position and "[" not in event.position:
                return f"  → {data['tool']} {brief(encode(event.payload), 90)}", "cyan"
            case events.TOOL_DENIED | events.TOOL_FAILED if "turn" in (event.position or ""):
                return f"  ✗ {brief(data['error'], 200)}", "yellow"
        return None


def describe_wait(wait: Wait) -> str:
    if wait.kind == "sleep":
        return f"{wait.agent} sleeps, and wakes {ago(wait.until)}" if wait.until else f"{wait.agent} sleeps"
    acting = f"{wait.agent}, for the user {encode(wait.user)}," if wait.user else wait.agent
    if wait.kind == "question":
        choices = wait.arguments["choices"]
        return f"{acting} asks: {wait.arguments['question']}" + (f" ({' / '.join(choices)})" if choices else "")
    if wait.kind == "approval":
        return f"{acting} wants to call {wait.tool} with {encode(wait.arguments)}"
    return f"{wait.reason}\n{acting} called it with {encode(wait.arguments)}"


def next_commands(wait: Wait, several: bool) -> str:
    run = f"{wait.root} --call {wait.id}" if several else wait.root
    return {
        "approval": f"`platform approve {run}` or `platform reject {run}`",
        "question": f"`platform answer {run} TEXT`",
        "unknown": f"Find out whether it did. Then: `platform resume {run} --retry` or `--skip`",
        "sleep": f"`platform serve` wakes it, or else `platform resume {wait.root}` once it is due",
    }[wait.kind]


def summary(run: Run) -> str:
    usage, parts = run.usage, [f"run {run.id} {run.status}"]
    if run.ended_at:
        parts[0] += f" after {(run.ended_at - run.created_at).total_seconds():.2f}s"
    if usage.model_calls:
        parts.append(f"{usage.tokens:,} tokens")
        if usage.unpriced_calls < usage.model_calls:
            parts.append(dollars(usage.usd))
        if usage.unpriced_calls:
            parts.append(f"{counted(usage.unpriced_calls, 'model call')} with no known price")
    if run.tolerated:
        parts.append(f"{counted(run.tolerated, 'failure')} tolerated")
    return ", ".join(parts)
