# Written by scripts/generate.py. Edit the code, and run it again.
# `agentsd.Client` to a type checker: the methods of `Platform` that work through a server, and no others.

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from os import PathLike
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from agentsd.service.agents import Agents
from agentsd.service.applied import Applied
from agentsd.service.artifacts import Artifacts
from agentsd.service.distillation import Distillation
from agentsd.service.editor import Editor
from agentsd.service.health import Health
from agentsd.service.host import Host
from agentsd.service.items import Items
from agentsd.service.knowledge import KnowledgeBases
from agentsd.service.logs import Logs
from agentsd.service.memory import Memory
from agentsd.service.reports import Reports
from agentsd.service.revisions import Revisions
from agentsd.service.runs import Runs
from agentsd.service.shortcuts import Shortcuts
from agentsd.service.threads import Threads
from agentsd.service.tokens import Tokens
from agentsd.service.tools import Tools
from agentsd.service.transfer import Transfer
from agentsd.service.triggers import Triggers
from agentsd.service.waits import Waits

_P = ParamSpec("_P")
_R = TypeVar("_R")

def _like(method: Callable[Concatenate[Any, _P], _R]) -> Callable[_P, _R]: ...

class _Agents:
    start = staticmethod(_like(Agents.start))
    stop = staticmethod(_like(Agents.stop))

class _Applied:
    agent = staticmethod(_like(Applied.agent))
    agents = staticmethod(_like(Applied.agents))
    files = staticmethod(_like(Applied.files))
    fingerprint = staticmethod(_like(Applied.fingerprint))
    inputs = staticmethod(_like(Applied.inputs))
    skill = staticmethod(_like(Applied.skill))
    skills = staticmethod(_like(Applied.skills))
    status = staticmethod(_like(Applied.status))

class _Artifacts:
    get = staticmethod(_like(Artifacts.get))
    list = staticmethod(_like(Artifacts.list))

class _Distillation:
    distil = staticmethod(_like(Distillation.distil))

class _Editor:
    check = staticmethod(_like(Editor.check))
    edit = staticmethod(_like(Editor.edit))
    forms = staticmethod(_like(Editor.forms))
    open = staticmethod(_like(Editor.open))
    review = staticmethod(_like(Editor.review))
    save = staticmethod(_like(Editor.save))
    skills = staticmethod(_like(Editor.skills))

class _Health:
    report = staticmethod(_like(Health.report))

class _Host:
    accept = staticmethod(_like(Host.accept))
    chat = staticmethod(_like(Host.chat))
    discard = staticmethod(_like(Host.discard))
    drafts = staticmethod(_like(Host.drafts))
    manifests = staticmethod(_like(Host.manifests))
    share = staticmethod(_like(Host.share))

class _Items:
    append = staticmethod(_like(Items.append))
    delete = staticmethod(_like(Items.delete))
    list = staticmethod(_like(Items.list))
    remember = staticmethod(_like(Items.remember))
    search = staticmethod(_like(Items.search))

class _KnowledgeBases:
    delete = staticmethod(_like(KnowledgeBases.delete))
    delete_segment = staticmethod(_like(KnowledgeBases.delete_segment))
    documents = staticmethod(_like(KnowledgeBases.documents))
    index = staticmethod(_like(KnowledgeBases.index))
    list = staticmethod(_like(KnowledgeBases.list))
    put = staticmethod(_like(KnowledgeBases.put))
    put_file = staticmethod(_like(KnowledgeBases.put_file))
    retry = staticmethod(_like(KnowledgeBases.retry))
    search = staticmethod(_like(KnowledgeBases.search))
    segments = staticmethod(_like(KnowledgeBases.segments))

class _Logs:
    follow = staticmethod(_like(Logs.follow))
    read = staticmethod(_like(Logs.read))

class _Memory:
    delete = staticmethod(_like(Memory.delete))
    forget_user = staticmethod(_like(Memory.forget_user))
    get = staticmethod(_like(Memory.get))
    list = staticmethod(_like(Memory.list))
    orphans = staticmethod(_like(Memory.orphans))
    prune = staticmethod(_like(Memory.prune))
    set = staticmethod(_like(Memory.set))

class _Reports:
    activity = staticmethod(_like(Reports.activity))
    as_test = staticmethod(_like(Reports.as_test))
    sql = staticmethod(_like(Reports.sql))
    stats = staticmethod(_like(Reports.stats))
    trace = staticmethod(_like(Reports.trace))

class _Revisions:
    apply = staticmethod(_like(Revisions.apply))
    apply_upload = staticmethod(_like(Revisions.apply_upload))
    audit = staticmethod(_like(Revisions.audit))
    history = staticmethod(_like(Revisions.history))
    load = staticmethod(_like(Revisions.load))
    lock = staticmethod(_like(Revisions.lock))
    lock_upload = staticmethod(_like(Revisions.lock_upload))
    plan = staticmethod(_like(Revisions.plan))
    plan_exactly = staticmethod(_like(Revisions.plan_exactly))
    plan_rollback = staticmethod(_like(Revisions.plan_rollback))
    plan_upload = staticmethod(_like(Revisions.plan_upload))
    review = staticmethod(_like(Revisions.review))
    rollback = staticmethod(_like(Revisions.rollback))
    saved = staticmethod(_like(Revisions.saved))
    show = staticmethod(_like(Revisions.show))

class _Runs:
    cancel = staticmethod(_like(Runs.cancel))
    create = staticmethod(_like(Runs.create))
    cursor = staticmethod(_like(Runs.cursor))
    events = staticmethod(_like(Runs.events))
    finish = staticmethod(_like(Runs.finish))
    get = staticmethod(_like(Runs.get))
    list = staticmethod(_like(Runs.list))
    rerun = staticmethod(_like(Runs.rerun))
    start = staticmethod(_like(Runs.start))
    task = staticmethod(_like(Runs.task))
    timeline = staticmethod(_like(Runs.timeline))

class _Threads:
    get = staticmethod(_like(Threads.get))
    list = staticmethod(_like(Threads.list))

class _Tokens:
    create = staticmethod(_like(Tokens.create))
    list = staticmethod(_like(Tokens.list))
    revoke = staticmethod(_like(Tokens.revoke))

class _Tools:
    call = staticmethod(_like(Tools.call))
    calls = staticmethod(_like(Tools.calls))
    get = staticmethod(_like(Tools.get))
    list = staticmethod(_like(Tools.list))
    start = staticmethod(_like(Tools.start))

class _Transfer:
    copy = staticmethod(_like(Transfer.copy))

class _Triggers:
    delete = staticmethod(_like(Triggers.delete))
    deliveries = staticmethod(_like(Triggers.deliveries))
    delivery = staticmethod(_like(Triggers.delivery))
    emit = staticmethod(_like(Triggers.emit))
    fire = staticmethod(_like(Triggers.fire))
    list = staticmethod(_like(Triggers.list))
    next_times = staticmethod(_like(Triggers.next_times))
    pause = staticmethod(_like(Triggers.pause))
    replay = staticmethod(_like(Triggers.replay))
    resume = staticmethod(_like(Triggers.resume))

class _Waits:
    decide = staticmethod(_like(Waits.decide))
    list = staticmethod(_like(Waits.list))
    resume = staticmethod(_like(Waits.resume))

class Client:
    url: str
    agents: _Agents
    applied: _Applied
    artifacts: _Artifacts
    distillation: _Distillation
    editor: _Editor
    health: _Health
    host: _Host
    items: _Items
    knowledge: _KnowledgeBases
    logs: _Logs
    memory: _Memory
    reports: _Reports
    revisions: _Revisions
    runs: _Runs
    threads: _Threads
    tokens: _Tokens
    tools: _Tools
    transfer: _Transfer
    triggers: _Triggers
    waits: _Waits
    plan = staticmethod(_like(Shortcuts.plan))
    apply = staticmethod(_like(Shortcuts.apply))
    run = staticmethod(_like(Shortcuts.run))

    @classmethod
    def open(
        cls,
        url: str | None = None,
        *,
        token: str | None = None,
        root: str | PathLike[str] = ".",
        env: str | None = None,
    ) -> AbstractAsyncContextManager[Self]: ...
