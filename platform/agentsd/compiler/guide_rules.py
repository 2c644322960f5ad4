"""The resources of an Agent Skill go with the skill: whoever may invoke it may read them, on the same terms."""

from collections.abc import Sequence

from agentsd.manifests.grant import Rule
from agentsd.policy.grants import Granted, Policy

READ = "guide.read"
RUN = "guide.run"


def with_guide_rules(policy: Policy, skills: Sequence[str]) -> Policy:
    """`skills` are those that have resources. A deny is mirrored too, since it binds the agents that are called."""
    denied: list[str] = []
    by_expiry: dict[float | None, list[str]] = {}
    for skill in skills:
        rules = [granted.rule for granted in policy.about(f"skill.{skill}")]
        if any(rule.deny for rule in rules):
            denied.append(skill)
        elif has_skill(policy, skill):
            expiry = min((rule.expires for rule in rules if rule.approval), default=None)
            by_expiry.setdefault(expiry, []).append(skill)
    mirrored = [Granted(Rule(deny=[READ, RUN], where={"skill": denied}), "grants")] if denied else []
    for expiry, names in by_expiry.items():
        terms = {"approval": "required", "expires": expiry} if expiry else {}
        mirrored.append(Granted(Rule.model_validate({"allow": READ, "where": {"skill": names}} | terms), "skills"))
    return Policy([*policy.rules, *mirrored]) if mirrored else policy


def has_skill(policy: Policy, skill: str) -> bool:
    """Such a skill takes no arguments, so a `where` fails an allow and matches a deny."""
    rules = [granted.rule for granted in policy.about(f"skill.{skill}")]
    return any(not rule.where for rule in rules) and not any(rule.deny for rule in rules)
