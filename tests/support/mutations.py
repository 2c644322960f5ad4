"""Damages valid input at random."""

from copy import deepcopy

from agentsd.manifests.yaml import parse
from agentsd.manifests.yaml_writing import write

PIECES = [
    *"{}[]:,-#&*!|>'\"%@`?\\\t\n\r\0\x85\xa0\u2028\ufeff😀",
    *("{{", "}}", "{%", "%}", "\n---\n", "\n...\n", ": ", "\n  ", "<<: ", "*a", "&a ", "!!int ", "!!map ", "? "),
    *("\\ud800", "\\U99999999", "%YAML 9.9\n", "%TAG ", ".inf", "1e999", "9" * 30, "|9", "steps.", "[0]"),
]
VALUES = [
    *(None, True, 0, -1, 1.5, 10**30, 10**400, 1e308, "", " ", "\0", "*", "a.b", "skill.", "agent.*", "x" * 300, "\n"),
    *([], {}, [[]], [None], [{}], {"": None}, {"file": ""}, {"file": "\0"}, {"file": 1}, {"file": "x" * 300}),
    *("{{", "{{ vars }}", "{{ vars.pager }}", "{{ vars.feeds }}", "{{ vars.limits }}", "{{ vars.limits.usd.x }}"),
    *("{{ steps }}", "{{ steps[0] }}", "{{ item[0].a }}", "{{ 1 / 0 }}", "{{ vars['\\ud800'] | default(1) }}"),
    *({"$ref": "#"}, {"$ref": "#/$defs/x"}, {"type": []}, {"enum": []}, {"properties": {"a": True}}, {"pattern": "("}),
    *({"anyOf": [True]}, {"$id": "::"}, {"$schema": "x"}, {"items": False, "type": "array"}, {"default": 10**400}),
    *("http://[", "https://a:b/", "0 0 * * 8", "*/0 * * * *", "1-2-3 * * * *", "../..", "/"),
    *(2**31, 2**63, -(2**63), 1e-9, "9" * 5000 + "/day", "0/day", "0s", "3650d", "0001-01-01T00:00:00+14:00"),
    *("9999-12-31T23:59:59-12:00", "Europe", "Agent/", "😀", "a" * 100, "%", "**", "[", [1, "a"], {"a": {"b": 1}}),
]


def mutate_text(text, rng):
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        text = text[:at] + rng.choice([*PIECES, "", "", text[at - 20 : at]]) + text[at + rng.choice([0, 0, 1, 9]) :]
    return text


def mutate_bytes(content, rng):
    for _ in range(rng.randint(1, 3)):
        at, piece = rng.randrange(len(content) + 1), rng.choice([b"\0", b"\xff", b"\xff" * 4, rng.randbytes(1), b""])
        content = content[:at] + piece + content[at + rng.choice([len(piece), len(piece), 1, 30]) :]
    return content


def mutate_value(value, rng):
    """A copy, in which a few parts are gone, renamed or replaced."""
    root = [deepcopy(value)]
    for _ in range(rng.randint(1, 3)):
        slots = list(_slots(root))
        (holder, key), (other, other_key) = rng.choice(slots[1:] or slots), rng.choice(slots)
        action = rng.random()
        if action < 0.15 and holder is not root:
            del holder[key]
        elif action < 0.3 and isinstance(holder, dict):
            holder[rng.choice(["", "a b", "file", str(other_key)])] = holder.pop(key)
        elif action < 0.45 and isinstance(holder[key], str):
            holder[key] = mutate_text(holder[key], rng)
        else:
            holder[key] = deepcopy(rng.choice(VALUES) if action < 0.85 else other[other_key])
    return root[0]


def _slots(holder):
    for key, child in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(child, dict | list):
            yield from _slots(child)


def mutate_structure(text, rng):
    documents = [document.data for document in parse("", text)]
    chosen = rng.randrange(len(documents))
    documents[chosen] = mutate_value(documents[chosen], rng)
    return "---\n".join(map(write, documents))
