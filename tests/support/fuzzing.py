"""Each target gives one parser one damaged input. Only a refusal, an `AgentsdError`, may be raised."""

import hashlib
import hmac
import json
import shutil
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from urllib.parse import quote

import duckdb
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from agentsd.api.table import OPERATIONS
from agentsd.compiler.openapi.large_yaml import load
from agentsd.compiler.packs import inventory
from agentsd.compiler.revision import Revision
from agentsd.contracts.durations import format_duration, seconds
from agentsd.contracts.values import encode
from agentsd.manifests.pack import PackIdentity
from agentsd.manifests.schedule import Schedule
from agentsd.manifests.webhook import Webhook
from agentsd.policy.globs import covers, matcher
from agentsd.reconciler.plan import compare
from agentsd.reconciler.project import Project
from agentsd.service.packs.archives import archive, unpack
from agentsd.store.csv_tables import load_csv
from agentsd.templates import analyze, compile_value
from agentsd.templates.filters import FILTERS
from agentsd.templates.methods import METHODS
from agentsd.templates.predicates import TESTS
from agentsd.triggers.senders import Delivery, sender_of
from tests.compiler.samples import SAMPLES, write_surroundings
from tests.compiler.test_openapi import DOCUMENT, toolset
from tests.support.hosted import hosted
from tests.support.mutations import VALUES, mutate_bytes, mutate_structure, mutate_text, mutate_value

_REPOSITORY = Path(__file__).parents[2]
_SKILL = "---\nname: pdf\ndescription: Use when: a PDF arrives\nallowed-tools: Read Bash(git:*)\n"
_SKILL += "metadata: {a: b}\n---\nRead it."
_CSV = (
    'Title\nid;name;price;day\n1;"A; b";1.234,50;2024-01-02\n2;C;7;2024-02-30\n3;;NA;2024-03-01T10:00+01\nTotal;;9;\n'
)
_LOOP = "{% set n = namespace(x=0) %}{% for k, v in a if k %}{{ loop.index }}{% else %}{{ b[1:c] }}{% endfor %}"
_AT = "2030-01-01T00:00:00Z"
_EXPORT = [
    {"record": "value", "key": "k", "value": {"a": [1]}, "at": _AT, "expires_at": _AT, "user": "u"},
    {"record": "shared", "space": "s", "key": "k", "value": 1, "at": _AT},
    {"record": "thread", "thread": "t", "run": "r", "messages": [{"role": "user", "content": "Hi"}]},
    {"record": "item", "id": "i", "kind": "note", "text": "A note", "at": _AT, "meta": {"a": 1}, "sources": ["j"]},
    {"record": "entity", "name": "n", "type": "t", "at": _AT, "properties": {"a": 1}},
    {"record": "relation", "source": "n", "relation": "r", "target": "m", "at": _AT},
]
_TEXTS = ("2030-01-31T09:00+01:00", "-1d", "%Y-%m-%d", "Europe/Berlin", "<a b='1'><c/>d</a>", '{"a": [1]}', "YQ==")
_TEXTS += ("https://u@www.example.org:8/a?b=c#d", "See [a](https://example.org/a) <b>", "a.0", "%5s %d", "upper")


def _damaged(text, rng):
    return rng.choice([mutate_text, mutate_structure, mutate_structure])(text, rng)


def _damaged_json(value, rng):
    if rng.random() < 0.2:
        return mutate_bytes(json.dumps(value).encode(), rng)
    return json.dumps(mutate_value(value, rng)).encode()


def _strung(rng, words, most):
    return "".join(rng.choices(words.split(), k=rng.randint(1, most)))


class Targets:
    def __init__(self, project, platform, api, plan, paths):
        self._project, self._platform, self._api, self._plan = project, platform, api, plan
        self._paths = {path.removeprefix("/api/v1"): it for path, it in paths.items()}
        self._reader = cache(Project)
        self._csv = duckdb.connect(config={"threads": 1})

    @classmethod
    @asynccontextmanager
    async def open(cls, project):
        (project.root.parent / "bare").mkdir()
        write_surroundings(project)
        project.write("docs/a.md", "# A\n\nSome text.")
        project.write("agents.d/more.yaml", "{kind: Agent, name: a}\n---\n{kind: Knowledge, name: a, files: docs}")
        async with hosted(project, SAMPLES["triage"]) as (platform, api):
            shutil.copytree(project.root, project.root.parent / "copy", ignore=shutil.ignore_patterns(".platform"))
            project.write("agents.d/new.yaml", "{kind: Trigger, name: n, cron: '@daily', agent: a, message: Hi}")
            plan = json.loads(await platform.revisions.saved(await platform.plan()))
            yield cls(project, platform, api, plan, (await api.get("/api/v1/openapi.json")).json()["paths"])

    def _plan_with(self, files, root=None):
        """Compile and compare a project with these files in it for the while."""
        root = root or self._project.root.parent / "copy"
        before = {root / path: (root / path).exists() and (root / path).read_bytes() for path in files}
        for path, content in zip(before, files.values(), strict=True):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            revision = self._reader(root).compile().revision
            compare(Revision({}), Revision.from_json(revision.to_json()), {}, "default", 0).to_json()
        finally:
            for path, content in before.items():
                path.write_bytes(content) if content else path.unlink()

    async def examples(self, rng):
        source = rng.choice(sorted(_REPOSITORY.glob("examples/*/*s.d/*.yaml")))
        example = source.parents[1]
        root = self._project.root.parent / example.name
        if not root.exists():
            shutil.copytree(example, root)
        self._plan_with({source.relative_to(example): _damaged(source.read_text(), rng)}, root)

    async def integrations(self, rng):
        source = rng.choice(sorted(_REPOSITORY.glob("platform/agentsd/bundled/*.yaml")))
        self._plan_with({"agents.d/own.yaml": _damaged(source.read_text(), rng)}, self._project.root.parent / "bare")

    async def lock_file(self, rng):
        lock = json.loads((self._project.root / "platform.lock").read_text())
        self._plan_with({"platform.lock": _damaged_json(lock, rng)})

    async def skill_file(self, rng):
        front = mutate_structure(_SKILL.split("---\n")[1].replace("when:", "when"), rng)
        text = rng.choice([mutate_text(_SKILL, rng), f"---\n{front}---\nRead it."])
        self._plan_with({"skills.d/pdf/SKILL.md": text}, self._project.root.parent / "bare")

    async def openapi(self, rng):
        document = load(DOCUMENT)
        document["paths"] = dict(islice(document["paths"].items(), 2))
        name, text = rng.choice(
            [("a.yaml", mutate_text(DOCUMENT, rng)), *[("a.json", _damaged_json(document, rng))] * 3]
        )
        manifest = toolset("[listPets, pets/update, feed]", file=name)
        self._plan_with({name: text, "agents.d/pets.yaml": manifest}, self._project.root.parent / "bare")

    async def plan_file(self, rng):
        plan = self._plan
        if rng.random() < 0.5:
            text = _damaged_json(plan, rng)
        else:  # a digest that fits, so that the revision itself is read
            content = encode(mutate_value(json.loads(plan["target"]["content"]), rng))
            digest = ""
            with suppress(ValueError):
                digest = Revision.from_json(content).digest
            text = json.dumps(plan | {"digest": digest, "target": plan["target"] | {"content": content}})
        await self._platform.revisions.load(text)

    async def packs(self, rng):
        key = Ed25519PrivateKey.from_private_bytes(bytes(32))
        files = inventory.sealed(PackIdentity(name="p", version="1", agentsd=">=0"), {"agents.d/a.yaml": b"a"}, key)
        if rng.random() < 0.5:
            files = unpack(mutate_bytes(archive(files), rng))
        else:
            listed = files["pack.json"] = _damaged_json(json.loads(files["pack.json"]), rng)
            signature = key.sign(b"agentsd pack\n" + listed).hex()
            files["pack.sig"] = encode({"key": inventory.public_key(key), "signature": signature}).encode()
        found = {path: inventory.sha256(content) for path, content in files.items()}
        trusted = {"me": inventory.public_key(key)}
        inventory.verify(files.get("pack.json", b""), files.get("pack.sig", b""), found, trusted)

    async def memory_import(self, rng):
        """What is taken in can be read and exported."""
        lines = [b'{"format": "agentsd-memory", "version": 1}', _damaged_json(rng.choice(_EXPORT), rng)]
        file, platform = self._project.root.parent / "export", self._platform
        file.write_bytes(b"\n".join([*lines, b'{"record": "end"}']))
        await platform.transfer.import_memory("a", file, replace=True)
        await platform.transfer.export_memory("a", file, force=True)
        await platform.items.list("a")
        await platform.threads.list("a")

    async def csv(self, rng):
        text = mutate_text(mutate_text(_CSV.replace(";", rng.choice(";,\t")), rng), rng)
        self._csv.execute("DROP TABLE IF EXISTS t")
        load_csv(self._csv, "t", text, self._project.root.parent / "copy.csv")

    async def templates(self, rng):
        scope = {name: rng.choice([*VALUES, *_TEXTS * 4, list(_TEXTS)]) for name in "abc"}
        scope = {
            name: mutate_text(it, rng) if isinstance(it, str) and rng.random() < 0.3 else it
            for name, it in scope.items()
        }
        arguments, filters = rng.choice(["", "b", "b", "b, c", "attribute=b"]), sorted(FILTERS)
        text = rng.choice([
            *[f"{{{{ a | {rng.choice(filters)}({arguments}) }}}}"] * 4,
            f"{{{{ a.{rng.choice(sorted(METHODS))}({arguments}) }}}}",
            f"{{{{ a is {rng.choice(sorted(TESTS))}({arguments}) }}}}",
            f"{{{{ a {_strung(rng, '+ - * / // % ** ~ in <', 1)} b }}}}",
            mutate_text(_LOOP, rng),
        ])  # fmt: skip
        analyze(text)
        json.dumps(compile_value(text)(scope), allow_nan=False)

    async def schedules(self, rng):
        parts = "* * * * * * * * 0 1 5 7 13 29 31 60 - - / / , L W # ? mon SUN feb 1-5 */7 5-1"
        cron = " ".join(rng.choice(["*", "*", "1", _strung(rng, parts, 3)]) for _ in range(5))
        zone = rng.choice(["UTC", "America/New_York", "Australia/Lord_Howe", "Pacific/Apia"])
        schedule = rng.choice([*[Schedule("cron", cron, zone)] * 4, Schedule("at", mutate_text(_TEXTS[0], rng), zone)])
        try:
            schedule.check()
        except ValueError:
            return
        start = rng.uniform(1.2e9, 4e9)
        ticks = [start, *islice(schedule.upcoming(start), 3)]
        assert ticks == sorted(set(ticks)) and schedule.ticks_in_a_day >= 1, schedule

    async def durations(self, rng):
        try:
            length = seconds(_strung(rng, "0 1 7 59 999999999 .5 .0000001 ms s s m m h d w - e ٣", 5))
        except ValueError:
            return
        assert seconds(format_duration(length)) == length

    async def globs(self, rng):
        wide, narrow = (_strung(rng, r"a a b / / * * ** ? [ ] ! \ . -", 5) for _ in range(2))
        text = "".join(_strung(rng, "a b / [", 2) if it == "*" else "a" if it == "?" else it for it in narrow)
        for path in (False, True):
            if covers(wide, narrow, path) and matcher(narrow, path)(text):
                assert matcher(wide, path)(text), (wide, narrow, text, path)

    async def webhooks(self, rng):
        """A damaged delivery is never genuine."""
        good = rng.choice([b'{"id": "a", "type": "url_verification"}', b"payload=%7B%22a%22%3A%5B1%5D%7D&b=1"])
        verify = rng.choice(["github", "stripe", "slack", "standard"])
        start = {"stripe": b"9.", "slack": b"v0:9:"}.get(verify, b"")
        signed = hmac.new(b"key", start + good, hashlib.sha256).hexdigest()
        headers = {
            "content-type": rng.choice(["application/json", "application/x-www-form-urlencoded", "text/plain"]),
            "x-hub-signature-256": f"sha256={signed}",
            "stripe-signature": f"t=9,v1={signed}",
            **dict.fromkeys(("x-slack-request-timestamp", "webhook-timestamp", "webhook-id"), "9"),
            "x-slack-signature": f"v0={signed}",
            "webhook-signature": f"v1,{signed}",
        }
        headers = {
            name: rng.choice([it, mutate_bytes(it.encode(), rng).decode("latin-1")]) for name, it in headers.items()
        }
        delivery = Delivery(mutate_bytes(good, rng), headers, {})
        sender = sender_of(Webhook(verify=verify, secret=["KEY"]))
        assert not sender.is_genuine(delivery, ["key"], 9) or delivery.body == good
        body = sender.body(delivery)
        encode([body, sender.ids(delivery, body), sender.greeting(delivery, body)])

    async def cursors(self, rng):
        listings = [it.path for it in OPERATIONS if it.method == "GET" and not it.path.endswith("/events")]
        path = rng.choice(listings).replace(":path", "")
        names = [it["name"] for it in self._paths[path]["get"].get("parameters", ()) if it["in"] == "query"]
        values = [*(it for it in VALUES if not isinstance(it, dict | list)), "1.2", "1:2", "a/1", "²", 0, 1, 1, "a"]
        query = {name: str(rng.choice(values)) for name in rng.sample(names, min(len(names), rng.randint(1, 2)))}
        filled = "/".join(
            quote(str(rng.choice(["a", "a", "a", 1, rng.choice(values)])), safe="") if "{" in it else it
            for it in path.split("/")
        )
        answer = await self._api.get(f"/api/v1{filled}", params=query)
        assert answer.status_code < 500, (path, str(query)[:200], answer.text[:200])


NAMES = [name for name in vars(Targets) if not name.startswith("_") and name != "open"]
