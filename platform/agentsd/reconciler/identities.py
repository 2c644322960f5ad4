"""The names under which the data of agents and triggers is kept. A rename changes the name and keeps the identity."""

from collections.abc import Mapping

from agentsd.compiler.revision import Revision

_KINDS = ("Agent/", "Trigger/")


def carry_over(known: Mapping[str, str], before: Revision, after: Revision, number: int) -> dict[str, str]:
    """The identities once `after` is revision `number`. A deleted agent keeps its own, in case it comes back."""
    identities = dict(known)
    taken = {(key.partition("/")[0], identity) for key, identity in known.items()}
    for key, resource in after.resources.items():
        if not key.startswith(_KINDS) or key in before.resources:
            continue
        kind, _, name = key.partition("/")
        former = f"{kind}/{resource.spec.get('renamed_from', '')}"
        # One that comes back with an old `renamed_from` takes up its own data, not that of a later namesake.
        returns = key in identities and former not in before.resources
        if former in identities and former not in after.resources and not returns:
            _assign(identities, key, identities.pop(former), number)
        elif key not in identities:
            identities[key] = f"{name}~{number}" if (kind, name) in taken else name
    return identities


def restore(known: Mapping[str, str], earlier: Mapping[str, str], target: Revision, number: int) -> dict[str, str]:
    """The identities once an earlier revision is live again: its names lead to the data that they led to then."""
    wanted = {key: earlier[key] for key in target.resources if key.startswith(_KINDS)}
    reclaimed = {(key.partition("/")[0], identity) for key, identity in wanted.items()}
    identities = {key: it for key, it in known.items() if (key.partition("/")[0], it) not in reclaimed}
    for key, identity in wanted.items():
        _assign(identities, key, identity, number)
    return identities


def renames_between(
    before: Mapping[str, str], old: Revision, after: Mapping[str, str], new: Revision
) -> dict[str, str]:
    """The old key of each manifest whose identity has another name now, by its new key."""
    gone = {
        (key.partition("/")[0], it): key
        for key, it in before.items()
        if key in old.resources and key not in new.resources
    }
    came = {
        (key.partition("/")[0], it): key
        for key, it in after.items()
        if key in new.resources and key not in old.resources
    }
    return {key: gone[identity] for identity, key in came.items() if identity in gone}


def _assign(identities: dict[str, str], key: str, identity: str, number: int) -> None:
    if key in identities:  # the data of an earlier bearer of this name is set aside, not lost
        identities[f"{key}~before{number}"] = identities[key]
    identities[key] = identity
