"""The `Writer` behind each change that a `System` offers."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from .._checks.systems import checks_of
from .._host.files import Files, StrPath, is_stream
from .._load.definition import Definition
from .._load.system_load import SystemLoad
from .._model.errors import UNREADABLE_FILE, ArgumentError, ConfigError
from .._model.keepers import Advice
from .._model.key_patterns import ANY_KEYS, KeyPattern, names_in
from .._model.keys import Key, KeyLike, nested, parse_key
from .._model.mappings import plain_value, wrapped_secrets
from .._model.secret_keys import SecretKeys, joined
from .._registry import imported
from .._writes.daemon import Daemon
from .._writes.draft import Draft
from .._writes.drop_ins import fragment_settings, install, removal
from .._writes.fragments import FragmentLike, read_fragment
from .._writes.judge import Judge
from .._writes.key_changes import VALUE, set_key, typed_setting, unset_key
from .._writes.lasting import FOR_GOOD, FOR_REMOVAL, WOULD_NOT_LAST, Lasting
from .._writes.refusals import NOT_IN_EFFECT
from .._writes.writer import Target, Writer


class SystemWriters:
    """Makes the writers for one system's files under one root.

    `is_python` says that the program reads durations and sets in the form in which a Python model does.
    """

    def __init__(
        self, load_class: type[SystemLoad], definition: Definition, root: StrPath | None, *, is_python: bool
    ) -> None:
        if definition.config is not None and is_stream(Files().main_name(definition.config)):
            raise ArgumentError("the main file of a node cannot be standard input")
        self._load_class = load_class
        self._definition = definition._replace(is_for_write=True)
        self._root = root
        self._is_python = is_python

    def installing(self, name: str, fragment: FragmentLike) -> Writer:
        definition = self._definition
        if self._is_python and isinstance(fragment, Mapping):
            fragment, definition = plain_value(fragment, "<fragment>"), self._hiding(fragment, ())
        read = read_fragment(fragment)  # before the lock is taken, since standard input may block
        lasting = self._advised(definition, lambda load: fragment_settings(load, read))
        return self._writer(definition, lambda load: install(load, name, read), lasting)

    def removing(self, name: str, force: bool) -> Writer:
        return self._writer(self._definition, lambda load: removal(load, name, force), FOR_REMOVAL)

    def setting(self, key: KeyLike, value: Any, *, is_text: bool) -> Writer:
        """With `is_text`, the value takes the key's type."""
        plain, definition = plain_value(value, VALUE), self._hiding(value, parse_key(key))
        lasting = self._advised(definition, lambda load: nested(*typed_setting(load, key, plain, is_text)))
        return self._writer(definition, lambda load: set_key(load, key, plain, is_text=is_text), lasting)

    def unsetting(self, key: KeyLike) -> Writer:
        return self._writer(self._definition, lambda load: unset_key(load, key), FOR_GOOD)

    def _hiding(self, value: Any, key: Key) -> Definition:
        """The definition, with each of pydantic's secrets in a value hidden, whatever its key is called."""
        wrapped: list[KeyPattern] = [(ANY_KEYS, *names_in(at)) for at in wrapped_secrets(value, key)]
        secrets = joined([self._definition.secrets, SecretKeys(tuple(wrapped))])
        return self._definition._replace(secrets=secrets)

    def _advised(self, definition: Definition, settings: Callable[[SystemLoad], dict[str, Any]]) -> Lasting:
        """The terms of a change whose refusal may say where else to put its `settings`."""

        def adviser(files: Files, refusal: ConfigError) -> Advice | None:
            if refusal.code in (WOULD_NOT_LAST, NOT_IN_EFFECT, UNREADABLE_FILE):
                load = self._load_class.of(definition, files)
                return load.advice_on(refusal, lambda: settings(load.files_alone))
            return None

        return Lasting(adviser=adviser)

    def _writer(
        self, definition: Definition, planner: Callable[[SystemLoad], Draft], lasting: Lasting
    ) -> Writer:
        """A writer that gives `planner` a fresh load, and holds the draft to the system's checks."""

        def load() -> SystemLoad:
            return self._load_class.of(definition, Files(self._root))

        judge = Judge(checks_of(self._load_class), self._load_class.node_check_modules)
        maker = self._load_class.daemon_maker
        daemon = imported(maker)(load, judge) if maker else Daemon(definition.name, load, judge)
        target = Target(self._root, load().main, daemon)
        return Writer(
            target, lambda files: _drafted(planner, self._load_class.of(definition, files)), lasting
        )


def _drafted(planner: Callable[[SystemLoad], Draft], load: SystemLoad) -> Draft:
    """Plan a change on the files alone, and have it proven with the program's flags too."""
    load.refuse_writes()
    return replace(planner(load.files_alone), before=load)
