"""`Config`, the result of a load."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol, TypeVar

from .._formats import render
from .._model.assignments import Assignment, assignments_of, unread_assignments
from .._model.codes import Code, Tag
from .._model.credentials import announced_keys, redact, redact_urls
from .._model.display import counted, short_repr
from .._model.errors import MissingKeyError, Origin
from .._model.keys import Key, KeyLike, format_key, is_under, parse_key, setting_of
from .._model.on_demand import copy
from .._model.policies import Policy
from .._model.record import Loss, Record
from .._model.secret_keys import NO_SECRET_KEYS, SecretKeys, joined
from .._model.suggestions import nearest_keys
from .._model.tree import Traced
from .explanation import Explanation
from .redaction import Redaction

NO_SUCH_KEY = Code(
    "no-such-key",
    "error",
    "The config has no such key, or several keys match a short one.",
    tags=[Tag.REFUSAL],
)


Model = TypeVar("Model")
_LONGEST_REPR = 200


class OwnModel(Protocol):
    """The model of the `System` that loaded a config."""

    def is_class(self, model: object) -> bool: ...

    def settings(self, model: type[Model], tree: Traced, record: Record) -> Model: ...


class Table(Mapping[str, Any]):
    """A read-only view of a table. Arrays come out as fresh lists."""

    def __init__(self, tree: Traced, key: Key = (), parent: Table | None = None) -> None:
        self._tree = tree
        self._key = key
        self._parent = parent

    def __getitem__(self, name: str) -> Any:
        if name not in self._tree.value:
            raise MissingKeyError(f"no such key: {format_key((*self._key, str(name)))}", code=NO_SUCH_KEY)
        traced = self._tree.value[name]
        return Table(traced, (*self._key, name), self) if traced.is_table else traced.plain()

    def __iter__(self) -> Iterator[str]:
        return (name for name, _ in self._tree.children())

    def __len__(self) -> int:
        return len(self._tree.value)

    def __repr__(self) -> str:
        shown = redact(self._key, self._tree.plain(), self._is_announced(), self._declared.covers)
        whole = f"{type(self).__name__}({shown!r})"
        if len(whole) <= _LONGEST_REPR:
            return whole
        settings = counted(len(list(self._tree.settings())), "setting")
        names = ", ".join(name[:30] for name in list(shown)[:5]) + (", ..." if len(shown) > 5 else "")
        return short_repr(self, f"{settings} under {names}")

    @cached_property
    def _declared(self) -> SecretKeys:
        """The keys that the application has declared secret."""
        return self._parent._declared if self._parent is not None else NO_SECRET_KEYS

    def _is_announced(self) -> bool:
        """Whether a table around this table marks it as credentials, as `kind: Secret` does."""
        if self._parent is None:
            return False
        return self._key[-1] in announced_keys(self._parent.to_dict()) or self._parent._is_announced()

    def __deepcopy__(self, memo: object) -> Table:
        return copy.copy(self)  # a table is read-only, so the copy may share its contents

    def to_dict(self) -> dict[str, Any]:
        """A copy made of ordinary dicts and lists."""
        return dict(self._tree.plain())


class Config(Table):
    """The effective config: a read-only mapping that knows where each value came from.

    A key is a TOML dotted key, with `[0]` for an array item, or a sequence of its parts.

    >>> config = load("config.toml")
    >>> config["debug"]["level"], str(config.origin("debug.level"))
    ('trace', 'conf.d/50-debug.toml:4:1')
    """

    def __init__(
        self,
        tree: Traced,
        record: Record,
        *,
        spell: Callable[[Key], Key] = tuple,
        fold: Callable[[Key], Key] = tuple,
        with_defaults: Traced | None = None,
        policies: Sequence[Policy] = (),
        own_model: OwnModel | None = None,
    ) -> None:
        """Only loaders call this.

        `spell` turns a key in any spelling into the tree's name for it. `fold` gives the same result for
        keys that the tree keeps apart, although they name one setting. `policies` hold the rules that apply
        if this config is passed to `merge`.
        """
        super().__init__(tree)
        self._record = record
        self._spell = spell
        self._fold = fold
        self._with_defaults = with_defaults or tree
        self._policies = policies
        self._own_model = own_model

    @property
    def files(self) -> list[str]:
        """The files, in load order."""
        return [source.name for source in self._record.sources if source.is_file]

    @cached_property
    def _declared(self) -> SecretKeys:
        return joined(source.declared for source in self._record.sources)

    @property
    def skipped(self) -> dict[str, str]:
        """The files that lie beside the loaded files and are not read, each with the reason."""
        return {file.file: file.reason for file in self._record.skipped}

    def imported_by(self, file: str) -> Origin | None:
        """The import that brought a file in. None for a file that the caller named."""
        item = self._record.imported_by.get(file)
        return item.origin if item else None

    @cached_property
    def assignments(self) -> tuple[Assignment, ...]:
        """Every assignment in every file, in load order. One that is not in effect gives the reason."""
        return tuple(assignments_of(self._with_defaults, self._record, self._spell))

    def value(self, key: KeyLike) -> Any:
        """A copy of the value at a key."""
        return self._traced(key).plain()

    def origin(self, key: KeyLike) -> Origin:
        """Where the value at a key is written. For a table or array from several files, this is the first."""
        return self._traced(key).origin

    def explain(self, key: KeyLike) -> Explanation:
        """Every assignment to a key, in load order, with its outcome. The key need not have a value now."""
        asked = self._tree.from_start(parse_key(key))
        home = self._home(asked)
        pool = self._unread + self.assignments
        if home != setting_of(home):
            pool = tuple(item for assignment in pool for item in assignment.items)
        histories: dict[Key, list[Assignment]] = {}
        for assignment in pool:
            histories.setdefault(assignment.key, []).append(assignment)

        keys = self._keys_meant(asked, home, pool)
        if not keys and not self._with_defaults.find(*home):
            raise self._missing(asked)
        is_one_line = len(keys) == 1 and any(
            entry.written_key == asked for entry in histories.get(keys[0], ())
        )
        if is_one_line:
            home = keys[0]
        below = [self._explain_one(key, histories.get(key, [])) for key in keys if key != home]
        return self._explain_one(home, histories.get(home, []), below)

    def validate(self, model: type[Model]) -> Model:
        """The config as a pydantic model, or as any other type that pydantic can validate.

        For the model of the `System` that loaded the config, this gives what `settings` would, without
        reading the files again. That model may be a dataclass, which needs no pydantic.

        Raises one `ConfigError` that gives every fault with its file and line.
        """
        if self._own_model and self._own_model.is_class(model):
            return self._own_model.settings(model, self._tree, self._record)
        from .validation import validated

        return validated(model, self._tree, self._record)

    def redacted(self) -> Config:
        """A copy with `<hidden>` in place of each credential, for a log or a bug report. Origins stay."""
        redaction = Redaction(self._declared)
        tree = redaction.tree(self._tree)
        return Config(
            tree,
            redaction.record(self._record),
            spell=self._spell,
            fold=self._fold,
            with_defaults=redaction.tree(self._with_defaults),
            policies=[policy._replace(tree=tree) for policy in self._policies],
            own_model=self._own_model,
        )

    def to_toml(self, *, show_origin: bool = False) -> str:
        """TOML 1.0. With `show_origin`, each value is followed by `# file:line`."""
        return render.to_toml(self._tree, show_origin)

    def to_json(self, *, show_origin: bool = False) -> str:
        """JSON. With `show_origin`, an object of `config` and `origins`."""
        plain = self.to_dict()
        return render.to_json(
            {"config": plain, "origins": render.origins(self._tree)} if show_origin else plain
        )

    @cached_property
    def _unread(self) -> tuple[Assignment, ...]:
        return tuple(unread_assignments(self._record))

    def _home(self, key: KeyLike) -> Key:
        """The name that the result has for a key, given the key in any spelling."""
        path = parse_key(key)
        return path if self._tree.find(*path) else self._spell(path)

    def _keys_meant(self, asked: Key, home: Key, pool: tuple[Assignment, ...]) -> list[Key]:
        """The settings at or below a key, which may be spelt as in the result or as in a file."""
        traced = self._tree.find(*home)
        keys = [key for key, _ in traced.settings(home)] if traced and traced.is_table else []
        folded = self._fold(home)
        keys += [entry.key for entry in pool if is_under(self._fold(entry.key), folded)]
        if home == setting_of(home):  # an index counts in the result, not in a file
            written = [entry for entry in pool if is_under(entry.written_key, asked)]
            # One line can set several settings, as grpc.address does. Prefer the setting that it names.
            direct = {
                entry.written_key: entry.key
                for entry in written
                if entry.key == self._spell(entry.written_key)
            }
            keys += [direct.get(entry.written_key, entry.key) for entry in written]
        return list(dict.fromkeys(keys))

    def _explain_one(
        self, key: Key, history: list[Assignment], below: list[Explanation] | None = None
    ) -> Explanation:
        traced, default = self._tree.find(*key), self._with_defaults.find(*key)
        lost = self._lost_defaults.get(key)
        if default and default.is_built_in and (traced or lost) and not (below and default.is_table):
            history = [*history, Assignment(default, key, key, lost)]
            default = None
        applies = default.plain() if default and default.is_built_in and not traced and not below else None
        value = traced.plain() if traced else None
        return Explanation(key, value, history, below or (), applies, self._declared)

    @cached_property
    def _lost_defaults(self) -> dict[Key, Loss]:
        """The defaults that a dump still shows, although a line under another key overrides them."""
        losses = (loss for loss in self._record.losses if loss.traced.is_built_in)
        return {loss.key: loss for loss in losses if loss.traced is self._with_defaults.find(*loss.key)}

    def _traced(self, key: KeyLike) -> Traced:
        path = parse_key(key)
        traced = self._tree.find(*path)
        if traced is None:
            raise self._missing(path)
        return traced

    def _missing(self, key: Key) -> MissingKeyError:
        return MissingKeyError(
            f"no such key: {format_key(key)}", code=NO_SUCH_KEY, help=redact_urls(self._hint(key))
        )

    def _hint(self, key: Key) -> str:
        """The help for a key that the config does not have."""
        if key == ("imports",):
            return "imports is a directive and not in the result; `confmerge files` shows what it loaded"
        if self._tree.find(*self._spell(key)):
            return f"this release calls it {format_key(self._spell(key))}"
        for assignment in reversed(self._unread + self.assignments):
            if key in (assignment.key, assignment.written_key):
                return f"{assignment.origin.short} sets it ({assignment.outcome}): {assignment.reason}"
        if default := self._with_defaults.find(*key):
            if default.value == {}:
                return "it is empty, and so is left out"
            return "no file sets it; ask for the built-in default with --defaults, or defaults=True"
        known = [path for path, _ in self._with_defaults.walk() if path and path == setting_of(path)]
        near = nearest_keys(key, known + [assignment.written_key for assignment in self.assignments])
        return f"did you mean {' or '.join(map(format_key, near))}?" if near else ""


# These are functions and not methods, so that the public class `Config` does not show them.


def tree_of(config: Config) -> Traced:
    return config._tree


def record_of(config: Config) -> Record:
    return config._record


def policies_of(config: Config) -> Sequence[Policy]:
    """The rules that a config was merged under."""
    return config._policies


def traced_at(config: Config, key: KeyLike) -> Traced:
    """The traced value at a key. Raises `MissingKeyError` if there is none."""
    return config._traced(key)


def home_of(config: Config, key: KeyLike) -> Key:
    """The name that the config has for a key, given the key in any spelling."""
    return config._home(key)


def defaults_of(config: Config) -> Traced:
    """The tree with its built-in defaults, even if the config leaves them out."""
    return config._with_defaults


def written_in(config: Config) -> tuple[Assignment, ...]:
    """Every assignment, including those in files that are not read."""
    return config._unread + config.assignments
