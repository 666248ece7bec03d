"""The rewrites in registries.yaml that cannot rename a repository as their author meant."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._checks.findings import Finding, finding
from .._formats.go_regexps import BadRegexpError, UnsupportedRegexpError, unknown_groups
from .._model.codes import Code
from .._model.tree import Traced
from ..containerd._registries.rewrites import RewriteRule, rewrites_in

BAD_REWRITE = Code(
    "bad-rewrite",
    "warning",
    "A `rewrite` in the registries.yaml of k3s or RKE2 [is never applied, or gives a wrong "
    "name](node-checks.md#registries-and-their-ports).",
)


def rewrite_faults(registry: str, mirror: Traced, *, has_host: bool) -> Iterator[Finding]:
    """Report the faulty rewrites of one entry in `mirrors`. `has_host` says whether any host gets them."""
    rules = rewrites_in(mirror)
    if rules and not has_host:
        message = "a rewrite holds only for its mirror's endpoints, and this mirror has none"
        help = "list the host that has the renamed repositories under endpoint"
        yield finding(BAD_REWRITE, rules[0].origin, message, help)
    for rule in rules:
        if fault := _fault_of(registry, rule):
            yield finding(BAD_REWRITE, rule.origin, *fault)


def _fault_of(registry: str, rule: RewriteRule) -> tuple[str, str] | None:
    """A message and a help, if a rule is at fault."""
    try:
        unknown = unknown_groups(rule.pattern, rule.template)
    except BadRegexpError:
        message = "Go does not take this for a regular expression, so the rewrite is skipped"
        return message, "write it in RE2's syntax, which has no lookahead, as in ^library/(.*)"
    except UnsupportedRegexpError:
        return None
    if unknown:
        message = f"the pattern has no group for {unknown[0]}, so that part of the new name is empty"
        return message, "put the part to keep in parentheses, and write ${1} if a letter, digit or _ follows"
    if re.search(r"\\\d", rule.template):
        return "Go fills in no group after a backslash, so the new name is invalid", "write $1 for \\1"
    if rule.pattern.replace("\\", "").lstrip("^(").startswith(f"{registry}/"):
        message = f"a rewrite sees a repository's name without {registry}/, so this pattern does not match"
        return message, f"remove {registry}/ from the pattern"
    return None
