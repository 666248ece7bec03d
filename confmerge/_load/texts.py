"""Lay variables and overrides over a config. Each sets one key, and its text takes that key's type."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .._model.budget import check_values
from .._model.credentials import HIDDEN
from .._model.errors import INVALID_VALUE, ConfigError, Origin
from .._model.keys import Key, format_key, is_under, nested
from .._model.merge import Layers
from .._model.record import Record
from .._model.rules import ByKey, RuleSet
from .._model.secret_keys import SecretKeys
from .._model.sources import LayerSource
from .._model.tree import Traced, trace
from .value_layers import OVERRIDES, Environment, Override, as_variable, variables_of

if TYPE_CHECKING:
    from .models.building import AppModel

_SERVICE_LINK_HELP = (
    "Kubernetes sets such a variable for each Service; give the pod enableServiceLinks: false"
)


class Texts:
    """Applies the variables and overrides of one load.

    `wrong` has the key and the error of each one that does not fit. `unknown` has the name of each variable
    that is passed over, with its layer's prefix and the key that it stands for.
    """

    def __init__(
        self,
        merged: Layers,
        record: Record,
        schema: AppModel | None,
        secrets: SecretKeys,
        typed: Callable[[Key, str, Origin], Any],
        rules: RuleSet,
    ) -> None:
        self._merged = merged
        self._record = record
        self._schema = schema
        self._secrets = secrets
        self._typed = typed
        self._rules = rules
        self.wrong: list[tuple[Key, ConfigError]] = []
        self.prefix: str | None = None  # of the last `Environment`
        self.unknown: dict[str, tuple[str, Key]] = {}

    def add_variables(self, layer: Environment) -> None:
        self.prefix = layer.prefix
        for name, text in variables_of(layer).items():
            key = self._key_for(name[len(layer.prefix) :])
            if self._schema:
                is_known = bool(self._schema.types_at(key))
            else:  # without a prefix, most variables are meant for other programs
                is_known = "" not in key and bool(layer.prefix or self._merged.tree.find(*key))
                # As a table, an item's name would take the place of the whole list.
                is_known = is_known and self.by_index(key) == key
            if is_known:
                self._put(f"${name}", key, text)
            elif layer.prefix:
                self.unknown[name] = layer.prefix, key
                self._pass_over(name, key)

    def add_override(self, override: Override) -> None:
        self._put(OVERRIDES, override.key, override.value)

    def was_refused(self, key: Key) -> bool:
        """Whether a wrong text was meant for this key, or for a key above or below it."""
        return any(is_under(key, wrong) or is_under(wrong, key) for wrong, _ in self.wrong)

    def by_index(self, key: Key) -> Key | None:
        """The key with an index in place of each name of an item, in the lists that `by_key` merges.

        `upstreams.api.weight` may give `upstreams[0].weight`. None if a name fits no item, or several.
        """
        indexed: Key = ()
        for part in key:
            array = self._merged.tree.find(*indexed)
            rule = self._rules.strategy_for(indexed) if array and array.is_array else None
            if not (array and isinstance(rule, ByKey) and isinstance(part, str)):
                indexed = (*indexed, part)
            elif (index := _index_named(part, array, rule)) is not None:
                indexed = (*indexed, index)
            else:
                return None
        return indexed

    def help_for_unknown(self, key: Key, spell: Callable[[Key], str] = format_key) -> str:
        """The help for a key that the application does not have. Empty if no key is near."""
        indexed = self.by_index(key)
        if indexed is None:
            return "give the list's item by its index, from 0; that name does not pick out one item"
        meant = self._schema.nearest_key(indexed) if self._schema else indexed
        if not meant or meant == key:
            return ""
        why = "" if indexed == key else "a list's item goes by its index; "
        return f"{why}did you mean {spell(meant)}?"

    def _key_for(self, variable: str) -> Key:
        """The key that a variable's name stands for, spelt as the files or the model spell it."""
        key: Key = ()
        for part in variable.split("__"):
            beneath = self._merged.tree.find(*key)
            if beneath and beneath.is_array and part.isascii() and part.isdigit():
                key = (*key, int(part[:9]))
                continue
            written = list(beneath.value) if beneath and beneath.is_table else []
            # A misspelt key in a file must not draw the variable away from the model's key.
            names = [name for name in written if not self._schema or self._schema.types_at((*key, name))]
            names += self._schema.names_at(key) if self._schema else []
            fitting = (name for name in names if as_variable(name) == as_variable(part))
            key = (*key, next(fitting, part.lower()))
        return key

    def _pass_over(self, name: str, key: Key) -> None:
        source = self._source(f"${name}", key, HIDDEN)  # nothing says whether its text is a secret
        self._record.lose(trace(HIDDEN, source, key), key, "unknown-key", "the application has no such key")

    def _put(self, name: str, key: Key, value: Any) -> None:
        faults = len(self.wrong)
        key = self._schema.usual_spelling(key) if self._schema else key
        value = self._with_types(key, value, Origin(name))
        arrays = (key[: depth + 1] for depth, part in enumerate(key) if isinstance(part, int))
        if missing := next((item for item in arrays if not self._merged.tree.find(*item)), None):
            self._refuse(
                key, f"there is no {format_key(missing)}", Origin(name), "give the whole list, as JSON"
            )
        if len(self.wrong) == faults:
            source = self._source(name, key, value)
            layer = trace(source.data, source)
            if self._schema:
                self._schema.respell(layer, self._record)
            self._merged.put(key, layer)

    def _with_types(self, key: Key, value: Any, origin: Origin) -> Any:
        """The value, with each text in it read as its key's type."""
        if self._schema and not self._schema.types_at(key):
            self._refuse(key, f"there is no key {format_key(key)}", origin, self.help_for_unknown(key))
        elif isinstance(value, dict):
            return {name: self._with_types((*key, name), item, origin) for name, item in value.items()}
        elif isinstance(value, str):
            try:
                return self._typed(key, value, origin)
            except ConfigError as error:
                is_link = value.startswith(("tcp://", "udp://")) and origin.file != OVERRIDES
                self._refuse(key, error.message, origin, _SERVICE_LINK_HELP if is_link else error.help)
        return value

    def _refuse(self, key: Key, message: str, origin: Origin, help: str) -> None:
        help = help or ("correct it" if origin.file == OVERRIDES else "correct the variable, or unset it")
        error = ConfigError(message, origin, code=INVALID_VALUE, help=help)
        self.wrong.append((key, error))
        self._record.fault(error)

    def _source(self, name: str, key: Key, value: Any) -> LayerSource:
        source = LayerSource(name, nested(key, value), self._secrets)
        check_values(source, source.data)
        self._record.sources.append(source)
        return source


def _index_named(name: str, array: Traced, rule: ByKey) -> int | None:
    """The index of the one item that has this name in a field by which the array is merged."""
    names = [
        (index, str(found.value))
        for index, item in array.children()
        for field in rule.fields
        if (found := item.find(field))
    ]
    exact = {index for index, own in names if own == name}
    fitting = exact or {index for index, own in names if as_variable(own) == as_variable(name)}
    return fitting.pop() if len(fitting) == 1 else None
