"""A pack, and what its manifests ask for."""

from collections.abc import Iterator

from agentsd.compiler.packs.offers import Offer
from agentsd.contracts.values import encode
from agentsd.manifests.files import PACKS_FOLDER
from agentsd.service.packs.shelf import Added
from agentsd_cli.render.plan import Line

_MARKS = {"taken": ("+", "green"), "waiting": ("?", "yellow"), "changed": ("!", "red"), "excluded": ("-", "dim")}
_STATES = {"waiting": "waits to be accepted", "changed": "has changed since it was accepted", "excluded": "is left out"}


def pack_lines(pack: Added) -> Iterator[Line]:
    yield (
        f"{pack.name} {pack.version}, signed by {pack.signed_by}. {' '.join(pack.description.split())}".strip(),
        "bold",
    )
    for offer in pack.manifests:
        yield _headline(offer)
    if any(offer.state in ("waiting", "changed") for offer in pack.manifests):
        yield f"`platform pack accept {pack.name}` shows what they ask for, and asks.", None
    yield "`platform plan` shows what would change.", None


def offer_lines(pack: str, offer: Offer) -> Iterator[Line]:
    yield _headline(offer)
    yield f"      in {PACKS_FOLDER}/{pack}/{offer.file}", "dim"
    for field, value in offer.asks.items():
        yield f"      {encode(field)[1:-1]}: {encode(value)}", None


def _headline(offer: Offer) -> Line:
    """What the pack's author wrote stays on one line, so that it cannot forge another."""
    mark, style = _MARKS[offer.state]
    note = f" {_STATES[offer.state]}: {offer.reason}" if offer.state in _STATES else ""
    return f"  {mark} " + " ".join(f"{offer.key}{note}".split()), style
