"""Whether a bundle lifts the host's own confinement, so that bubblewrap can make its sandbox inside it."""

from collections.abc import Iterator

from agentsd.contracts.errors import InvalidInput
from agentsd.service.deploy.needs import Needs
from agentsd.service.deploy.options import Options

_PROFILES = "turns off the container's seccomp and AppArmor profiles"
_PRICES = {
    "docker": _PROFILES,
    "compose": _PROFILES,
    "kubernetes": _PROFILES,
    "systemd": "turns off RestrictNamespaces, ProtectKernelTunables and their like",
}
"""On Fly.io each process has a virtual machine, and nothing is in the way."""


def uses_bubblewrap(needs: Needs, options: Options) -> bool:
    """A grant in a manifest never loosens the host by itself: that takes the operator's word."""
    if options.sandbox:
        return options.sandbox == "bubblewrap"
    if options.target not in _PRICES:
        return bool(needs.sandboxed)
    if tools := _refused_without(needs):
        raise InvalidInput(
            f"an agent may call {tools}, and that needs bubblewrap. Add --sandbox bubblewrap, which "
            f"{_PRICES[options.target]}, or --sandbox monty, which keeps those and refuses such calls"
        )
    return False


def consequences(needs: Needs, options: Options) -> Iterator[str]:
    price = _PRICES.get(options.target)
    if uses_bubblewrap(needs, options):
        if price:
            yield f"For bubblewrap, the bundle {price} where runs are executed."
        return
    if tools := _refused_without(needs):
        yield f"Without bubblewrap, calls of {tools} are refused."
    if "code.execute" in needs.sandboxed:
        remedy = f" For all of Python add --sandbox bubblewrap, which {price}." if not options.sandbox else ""
        yield f"code.execute uses Monty, a subset of Python with no packages.{remedy}"


def _refused_without(needs: Needs) -> str:
    return " or ".join(sorted(needs.sandboxed - {"code.execute"}))
