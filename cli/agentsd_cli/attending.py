"""Stays with a run: shows its progress, asks in place what it needs a person for, and reports how it ended."""

from msgspec.structs import asdict

from agentsd.contracts import events
from agentsd.contracts.errors import Fault, InvalidInput
from agentsd.contracts.runs import Run, Wait
from agentsd.contracts.values import JsonObject, encode
from agentsd.service.platform import Platform
from agentsd.service.waits import Choice, is_open
from agentsd_cli.render.progress import Progress, describe_wait, next_commands, summary
from agentsd_cli.session import Session

WAITING = 3
_MOST_PREVIEWS = 1000


class Attendant:
    def __init__(self, session: Session, platform: Platform) -> None:
        self._session = session
        self._terminal = session.terminal
        self._platform = platform
        self._json = session.format == "json"
        self._previews: list[JsonObject] = []
        self.progress = None if self._json else Progress(self._terminal)

    def expect(self, run_id: str) -> None:
        served = self._platform.served
        fate = "The server goes on with the run" if served else f"`platform resume {run_id}` goes on with the run"
        self._session.parting_hint = f"{fate}, and `platform cancel {run_id}` ends it."

    async def see_through(self, run_id: str) -> Run:
        self.expect(run_id)
        return await self.settle(await self._platform.runs.finish(run_id, self.progress))

    async def settle(self, run: Run) -> Run:
        """On a terminal, ask for what the run waits for until it no longer does, or the person leaves it."""
        while self._terminal.interactive and not self._json and run.status == "waiting":
            wait = next((it for it in run.waits if is_open(it) and it.kind != "unknown"), None)
            reply = await self._ask(wait) if wait else None
            if not wait or not reply:
                break
            try:
                run = await self._platform.waits.decide(
                    run.id, reply[0], text=reply[1], call=wait.id, on_event=self.progress
                )
            except InvalidInput as error:
                self._terminal.err.line(str(error), "red")
        if run.dry_run:
            left_out = await self._platform.runs.timeline(
                run=run.id, types=[events.TOOL_PREVIEWED], limit=_MOST_PREVIEWS
            )
            self._previews = [
                {"agent": it.agent, "tool": it.data["tool"], "arguments": it.payload, "approval": it.data["approval"]}
                for it in left_out
            ]
        return run

    async def _ask(self, wait: Wait) -> tuple[Choice, str | None] | None:
        if self.progress:
            self.progress.end_line()
        self._terminal.drop_typeahead()
        self._terminal.err.line(describe_wait(wait), "yellow")
        if wait.kind == "question":
            text = await self._terminal.ask("Your answer (nothing leaves it waiting): ")
            return ("answer", text) if text else None
        while word := await self._terminal.ask("Approve? [y]es, [n]o, or nothing to leave it waiting: "):
            if word.lower() in ("y", "yes"):
                return "approve", None
            if word.lower() in ("n", "no"):
                return "reject", None
        return None

    def report(self, run: Run, *, quietly: bool = False) -> int:
        """Print the outcome, and return the exit code."""
        out, err = self._terminal.out, self._terminal.err
        self._session.parting_hint = None
        if self.progress:
            self.progress.end_line()
        shown = self.progress and self._terminal.merged and self.progress.last_said == run.output
        if self._json:
            out.json(asdict(run) | {"previews": self._previews} if run.dry_run else run)
        elif run.status == "succeeded" and run.output is not None and not shown:
            out.data(run.output) if isinstance(run.output, str) else out.json(run.output)
        if run.dry_run and not self._json:
            err.line(
                "This was a dry run. " + ("It left out:" if self._previews else "It would change nothing."), "yellow"
            )
            for it in self._previews:
                err.line(f"  {it['tool']} {encode(it['arguments'])}{' (needs approval)' * it['approval']}")
        if run.error:
            err.line(f"error: {run.error}", "red")
        if run.fault is Fault.BUDGET:
            err.line(
                f"To go on from there: `platform resume {run.root} --budget usd=N` (or tokens, steps, time). A daily "
                "budget must first be raised in `daily_budget`, or start again tomorrow."
            )
        waits = [wait for wait in run.waits if not wait.answer]
        for wait in waits:
            err.line(describe_wait(wait), "yellow")
            err.line(next_commands(wait, len(waits) > 1))
        if not self._json and not quietly:
            err.line(summary(run), "dim")
        return {"succeeded": 0, "waiting": WAITING}.get(run.status, 1)
