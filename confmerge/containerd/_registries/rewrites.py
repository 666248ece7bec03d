"""`rewrite`, with which the containerd of k3s and RKE2 asks a host for a repository under another name."""

from __future__ import annotations

from ..._formats.go_regexps import BadRegexpError, UnsupportedRegexpError, replace_all
from ..._model.errors import Origin
from ..._model.tree import Traced
from ..._model.tuples import NamedTuple
from .._load.load import ContainerdLoad

REWRITE = "rewrite"


class RewriteRule(NamedTuple):
    """One line of a `rewrite` table."""

    pattern: str
    template: str
    origin: Origin


class Rewritten(NamedTuple):
    """A repository's name after a host's rewrites.

    `rule` is the rewrite that has changed the name, if any. `passed_over` holds the other rewrites that
    deserve a word, each with the reason why `repository` does not show it.
    """

    repository: str
    rule: RewriteRule | None
    passed_over: list[tuple[RewriteRule, str]]


def applies_rewrites(load: ContainerdLoad) -> bool:
    """Whether the load is that of k3s's fork of containerd. Other builds ignore the key."""
    return load.build.vendor == "k3s"


def rewrites_in(table: Traced | None) -> tuple[RewriteRule, ...]:
    """The rewrites of a host in a hosts.toml, or of an entry in `mirrors`."""
    rules = table and table.find(REWRITE)
    lines = rules.children() if rules and rules.is_table else ()
    return tuple(
        RewriteRule(name, line.value, line.origin) for name, line in lines if isinstance(line.value, str)
    )


def rewritten(repository: str, rules: tuple[RewriteRule, ...]) -> Rewritten:
    """Apply the first rewrite that changes the name.

    This follows `request` in the fork's remotes/docker/resolver.go, which tries them in a random order.
    """
    name, chosen, passed_over = repository, None, []
    for rule in rules:
        try:
            result = replace_all(rule.pattern, rule.template, repository)
        except BadRegexpError:
            passed_over.append((rule, "Go does not take it for a regular expression"))
            continue
        except UnsupportedRegexpError:
            passed_over.append(
                (rule, "confmerge cannot work this pattern out, so the URL above may be wrong")
            )
            continue
        if result not in (repository, name) and chosen:
            passed_over.append((rule, f"it matches too and gives {result}; each request takes one at random"))
        elif result != repository and not chosen:
            name, chosen = result, rule
    return Rewritten(name, chosen, passed_over)
