"""Validates the YAML that a Markdown page shows, each block in a project of its own.

A block stands among the page's other manifests and its platform.yaml. A fragment is first put into the kind of manifest
that has its keys. What it names and the page never defines gets a blank, unless that looks like a misspelling. Tools
get none. A block that is something else starts with a comment that names its file, as `# compose.yaml` does.
"""

import re
import textwrap
from typing import NamedTuple

from agentsd import bundled
from agentsd.manifests import yaml, yaml_writing
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.kinds import KINDS
from agentsd.manifests.settings import Settings
from agentsd.manifests.skill import LlmStep, LoopStep, ToolStep, ValueStep
from agentsd.manifests.sources.http import HttpSource, HttpTool
from agentsd.manifests.sources.openapi import OpenApiSource
from agentsd.reconciler.project import Project

_FENCE = re.compile(r"^( *)```ya?ml\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
_OTHER_FILE = re.compile(r"# (?!agents\.d/|skills\.d/|platform\.yaml)\S+\.\w+\n")
_UNDEFINED = re.compile(r"unknown (agent|skill|grant|model|trigger) '([\w-]+)'|unknown tool '(agent|skill)\.([\w-]+)'")
_NEEDS_THE_READERS_FILES = re.compile(r"platform\.lock|matches no document|there is no SKILL\.md|has not been added")
_SHOWN = "agents.d/shown.yaml"
_URL = "https://api.example.com"
_PET_ID = [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}]
_PETS = {
    "openapi": "3.1.0",
    "servers": [{"url": _URL}],
    "paths": {
        "/pets": {"get": {"operationId": "listPets"}},
        "/pets/{id}": {"get": {"operationId": "getPet", "parameters": _PET_ID}},
        "/pets/{id}/adoption": {"post": {"parameters": _PET_ID}},
    },
}


class Block(NamedTuple):
    line: int
    text: str
    documents: list


def mistakes(page, folder):
    """Each as `LINE: message`, where the line is the block's."""
    blocks = []
    for match in _FENCE.finditer(page):
        line, text = page.count("\n", 0, match.start()) + 1, textwrap.dedent(match[2])
        try:
            if not _OTHER_FILE.match(text):
                blocks.append(Block(line, text, [it.data for it in yaml.parse("block", text)]))
        except ProjectError as error:
            yield f"{line}: {error.diagnostics[0].message}"
    for block in blocks:
        nearest_last = sorted(blocks, key=lambda other: -abs(other.line - block.line))
        for found in _check(block, [it for other in nearest_last for it in other.documents], folder / str(block.line)):
            yield f"{block.line}: {found.message}"


def _check(block, context, root):
    settings = {key: it[key] for it in context if _fits(it, Settings) for key in it}
    settings["vars"] = dict.fromkeys(re.findall(r"\bvars\.(\w+)", str(context)), "text") | settings.get("vars", {})
    shown = [_whole(it, block.text) for it in block.documents if not _fits(it, Settings)]
    others = {_key(it): it for it in [_blank("Agent", "blank", []), *context] if None not in _key(it)}
    others = [it for key, it in others.items() if key not in map(_key, shown)]
    for path in re.findall(r"'(?:file|python)': '([^']+)'", str(shown + others)):
        _write(root / path, yaml_writing.write(_PETS) if path.endswith((".yaml", ".json")) else "# The reader's own.\n")
    _write(root / "platform.yaml", yaml_writing.write(settings))
    _write(root / _SHOWN, "---\n".join(map(yaml_writing.write, shown)))
    _write(root / "agents.d/others.yaml", "---\n".join(map(yaml_writing.write, others)))

    blanks = set()
    while True:
        try:
            found = Project(root).compile().warnings
        except ProjectError as error:
            found = error.diagnostics
        named = (_UNDEFINED.match(it.message) for it in found if "did you mean" not in (it.hint or ""))
        wanted = {((it[1] or it[3]).title(), it[2] or it[4]) for it in named if it} - blanks
        if not wanted:
            own = (it for it in found if it.file != "agents.d/others.yaml")
            return [it for it in own if it.severity == "error" or not _NEEDS_THE_READERS_FILES.search(it.message)]
        blanks |= wanted
        _write(
            root / "agents.d/blanks.yaml",
            "---\n".join(yaml_writing.write(_blank(*it, shown + others)) for it in blanks),
        )


def _whole(part, text):
    """The manifest that a fragment is a part of. What fits none is left for `validate` to refuse."""
    if not isinstance(part, dict) or "kind" in part:
        return part
    if _is_step(part):
        part = {"steps": {"shown": part}}
    elif all(map(_is_step, part.values())):
        part = {"steps": part}
    if "steps" in part:
        inputs = {name: {} for name in re.findall(r"\binputs\.(\w+)", text)}
        earlier = {name: {"value": "{{ '{}' | fromjson }}"} for name in re.findall(r"\bsteps\.(\w+)", text)}
        return {"kind": "Skill", "name": "shown", "inputs": inputs} | part | {"steps": earlier | part["steps"]}
    http = {"base_url": _URL, "tools": {"get": {"path": "/"}}}
    frames = [
        (KINDS["Agent"], {"kind": "Agent"} | part),
        (KINDS["Trigger"], {"kind": "Trigger", "agent": "blank", "message": "Go"} | part),
        (KINDS["Test"], {"kind": "Test", "agent": "blank", "message": "Go"} | part),
        (HttpSource, {"kind": "Toolset", "http": http | part}),
        (HttpTool, {"kind": "Toolset", "http": http | {"tools": {"get": {"path": "/"} | part}}}),
        (OpenApiSource, {"kind": "Toolset", "openapi": {"file": "pets.yaml"} | part}),
    ]
    return next(({"name": "shown"} | whole for section, whole in frames if _fits(part, section)), part)


def _blank(kind, name, manifests):
    callers = [it for it in manifests if isinstance(it, dict) and it.get("skill") == name]
    inputs = {key: {"default": None} for it in callers for key in it.get("with", it.get("inputs", {}))}
    rest = {
        "Agent": {"grants": [{"allow": ["*", *(f"{it}.*" for it in bundled.names() if f"{it}." in str(manifests))]}]},
        "Skill": {"inputs": inputs, "steps": {"blank": {"value": None}}},
        "Grant": {"rules": [{"allow": "time.sleep"}]},
        "Model": {"model": "openai/gpt-4o"},
        "Trigger": {"every": "1h", "agent": "blank", "message": "Go"},
    }
    return {"kind": kind, "name": name} | rest[kind]


def _is_step(part):
    kinds = {"llm": LlmStep, "agent_loop": LoopStep, "tool": ToolStep, "value": ValueStep}
    return any(_fits(part, section) and key in part for key, section in kinds.items())


def _fits(part, section):
    return isinstance(part, dict) and part.keys() <= {it.alias or name for name, it in section.model_fields.items()}


def _key(manifest):
    return (manifest.get("kind"), manifest.get("name")) if isinstance(manifest, dict) else (None, None)


def _write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text, "utf-8")
