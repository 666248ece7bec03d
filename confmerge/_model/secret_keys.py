"""The keys that an application declares secret, beside those whose names give them away."""

from __future__ import annotations

from collections.abc import Iterable

from .key_patterns import ANY_KEYS, KeyPattern, matches, names_in
from .keys import Key
from .suggestions import fold, nearest_name
from .tuples import NamedTuple


class SecretKeys(NamedTuple):
    """Patterns for secret keys. All that lies below a secret key is secret too.

    `known_names` are the names that the application's model has. Any other name may be a misspelt secret,
    and `check` quotes the lines of such names.
    """

    patterns: tuple[KeyPattern, ...] = ()
    known_names: frozenset[str] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def covers(self, key: Key) -> bool:
        """Whether the value at a key is secret. Letter case, `_` and `-` make no difference."""
        if not self.patterns:
            return False
        written = names_in(key)
        names = tuple(fold(self._meant(name)) for name in written)
        for pattern in self.patterns:
            folded = (fold(part) if isinstance(part, str) else part for part in pattern)
            if matches((*folded, ANY_KEYS), names):
                return True
        return False

    def ends_in(self, name: str) -> bool:
        """Whether some secret key has this last name."""
        meant = fold(self._meant(name))
        return any(isinstance(pattern[-1], str) and fold(pattern[-1]) == meant for pattern in self.patterns)

    def _meant(self, name: str) -> str:
        """The name in a pattern that an unknown name is a misspelling of. Otherwise the name itself."""
        if not self.known_names or name in self.known_names:
            return name
        declared = [part for pattern in self.patterns for part in pattern if isinstance(part, str)]
        run_together = (part for part in declared if fold(name).endswith(fold(part)))  # db_salt for db.salt
        return nearest_name(name, declared) or next(run_together, name)


NO_SECRET_KEYS = SecretKeys()


def joined(declarations: Iterable[SecretKeys]) -> SecretKeys:
    """The keys that any of the declarations covers."""
    distinct = dict.fromkeys(declarations)
    patterns = dict.fromkeys(pattern for declared in distinct for pattern in declared.patterns)
    names = frozenset(name for declared in distinct for name in declared.known_names)
    return SecretKeys(tuple(patterns), names)
