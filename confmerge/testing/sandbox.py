"""The objects behind the pytest fixtures."""

from __future__ import annotations

import os
import posixpath
import textwrap
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Union

import pytest

from .. import containerd
from .._formats.render import format_value
from .._host.files import Files, StrPath
from .._load import plain
from .._load.changes import changes_text
from .._load.config import Config, home_of, tree_of
from .._load.in_memory import merge
from .._load.value_layers import OverridesLike
from .._model.display import short_repr
from .._model.errors import ArgumentError, ConfigError
from .._model.keys import Key, KeyLike, format_key, is_under, parse_key
from .._model.mappings import plain_data
from .._model.tree import same
from .._model.user_rules import Rules
from .._writes.restart import RestartLike
from ..containerd._diff import tree_changes
from ..containerd._edits.keys.names import full_key
from ..containerd._facts.plugins import DEFAULT_MAIN
from ..containerd._facts.renames import SPELLINGS
from ..containerd._load.load import ContainerdLoad
from ..containerd._node.builds import build_for
from ..systems._system import System, load_system
from .isolation import Isolation
from .system_paths import SystemPaths

Content = Union[str, bytes, Mapping[str, Any]]
_FOLDER = posixpath.dirname(DEFAULT_MAIN)


def _is_on_host(url: str, host: str) -> bool:
    """Whether a URL is on `host`, which is a host with its port, or the start of a URL."""
    if "://" not in host:
        url = url.partition("://")[2]
    return url.startswith(host.rstrip("/") + "/")


class _Sandbox:
    """A temporary host root, `root`, to write files into.

    A path is one that the node sees, and a relative path starts at /etc/containerd.
    """

    def __init__(self, root: StrPath) -> None:
        self.root = Path(root)
        self._drop_ins: list[str] = []

    def write(self, path: str, content: Content) -> Path:
        """Write any file. A string is dedented, and loses its first line if that is empty."""
        if isinstance(content, Mapping):
            content = merge(content).to_toml()
        if isinstance(content, str):
            content = textwrap.dedent(content).removeprefix("\n").encode()
        target = Path(Files(self.root).real(posixpath.join(_FOLDER, path)))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
        return target

    def main(self, content: Content) -> Path:
        """Write the main file, exactly as given."""
        return self.write(DEFAULT_MAIN, content)

    def drop_in(self, name: str, content: Content) -> Path:
        """Write `conf.d/NAME.toml`. If there is no main file yet, also write one that imports the folder."""
        if Files(self.root).read_optional(DEFAULT_MAIN) is None:
            self.main({"imports": [f"{_FOLDER}/conf.d/*.toml"]})
        self._drop_ins.append(f"{_FOLDER}/conf.d/{name.removesuffix('.toml')}.toml")
        return self.write(self._drop_ins[-1], content)

    def _failure(self, claim: str, config: Config, key: Key) -> AssertionError:
        """An error that states the failed claim, explains the key, and lists the unread drop-ins."""
        try:
            why = str(config.explain(key))
        except ConfigError as error:
            why = str(error)
        unread = []
        for path in self._drop_ins:
            if path in config.files:
                continue
            if path in config.skipped:
                unread.append(f"{path} is not read: {config.skipped[path]}")
            else:
                unread.append(f"no import reaches {path}")
        return AssertionError("\n".join([claim, "", why, *unread]))

    def _assert_value(self, config: Config, key: Key, expected: Any, where: str = "") -> None:
        __tracebackhide__ = True
        traced, wanted = tree_of(config).find(*key), plain_data(expected, "the expected value")
        if traced is None or not same(traced.plain(), wanted):
            raise self._failure(f"expected {format_key(key)} = {format_value(wanted)}{where}", config, key)


class ConfigTree(_Sandbox):
    """The `config_tree` fixture.

    Set `system` to load the files as that `System` does. Otherwise `rules`, `release` and `defaults` say
    how they load.

    >>> tree = ConfigTree("host")
    >>> _ = tree.main({"oom_score": -999})
    >>> tree.assert_value("oom_score", -999)
    """

    rules: Rules | None = None
    release: str | None = None
    defaults = False

    def __init__(
        self, root: StrPath, marked_release: str | None = None, monkeypatch: pytest.MonkeyPatch | None = None
    ) -> None:
        super().__init__(root)
        self.release = self._marked_release = marked_release
        self._system: System | None = None
        self._isolation = Isolation(monkeypatch) if monkeypatch else None

    @property
    def system(self) -> System | None:
        """The `System` whose files these are. Setting it removes the inherited variables that it reads."""
        return self._system

    @system.setter
    def system(self, system: System | None) -> None:
        self._system = system
        if system and self._isolation:
            self._isolation.apply_to(load_system(system, Files(self.root)))

    def __repr__(self) -> str:
        program = self.system.name if self.system else self.release and f"containerd {self.release}"
        return short_repr(self, f"of {program} at {self.root}" if program else f"at {self.root}")

    def write(self, path: str, content: Content) -> Path:
        if self.system:
            path, content = SystemPaths(self.system, self.root).resolve(path, content)
        return super().write(path, content)

    def main(self, content: Content) -> Path:
        if self.system:
            return self.write(SystemPaths(self.system, self.root).main, content)
        return super().main(content)

    def drop_in(self, name: str, content: Content) -> Path:
        """Write a drop-in. With `system`, it goes in the system's last folder.

        If the system needs a main file and has none yet, that is written too.
        """
        if not self.system:
            return super().drop_in(name, content)
        paths = SystemPaths(self.system, self.root)
        if paths.lacks_main:
            self.main({})
        self._drop_ins.append(paths.drop_in(name))
        return self.write(self._drop_ins[-1], content)

    def load(self, *, overrides: OverridesLike | None = None) -> Config:
        """Load the files as they are now. `overrides` are as for `System.load`, and need a `system`."""
        if self.system or overrides is not None:
            system, place = self._system_for("overrides")
            return system.load(overrides=overrides, **place)
        # Rules that the test sets beat a release that only comes from the mark.
        if self.release and not (self.rules and self.release == self._marked_release):
            return containerd.load(DEFAULT_MAIN, self.release, root=self.root, defaults=self.defaults)
        return plain.load(DEFAULT_MAIN, root=self.root, rules=self.rules)

    def settings(self, *, overrides: OverridesLike | None = None) -> Any:
        """The files as the model of `system`, as `System.settings` gives them."""
        system, place = self._system_for("settings")
        return system.settings(overrides=overrides, **place)

    def set(self, key: KeyLike, value: Any, *, restart: RestartLike | None = None) -> containerd.Result:
        """As `System.set`, or with `release` and no `system`, as `Node.set`."""
        if self.release and not self.system:
            return containerd.Node(self.release, self.root).set(key, value, restart=restart)
        system, place = self._system_for("set")
        return system.set(key, value, restart=restart, **place)

    def unset(self, key: KeyLike, *, restart: RestartLike | None = None) -> containerd.Result:
        """As `System.unset`, or with `release` and no `system`, as `Node.unset`."""
        if self.release and not self.system:
            return containerd.Node(self.release, self.root).unset(key, restart=restart)
        system, place = self._system_for("unset")
        return system.unset(key, restart=restart, **place)

    def _system_for(self, purpose: str) -> tuple[System, dict[str, Any]]:
        """The system, and the arguments that make its methods work on this tree."""
        if not self.system:
            raise ArgumentError(f"config_tree needs a System for {purpose}", help="set config_tree.system")
        folders = SystemPaths(self.system, self.root).extra_folders
        return self.system, {"root": self.root, "drop_ins": folders}

    def assert_value(self, key: KeyLike, expected: Any) -> None:
        """Assert that a key has this value, of this type: `1`, `1.0` and `True` all differ."""
        __tracebackhide__ = True
        config = self.load()
        self._assert_value(config, home_of(config, key), expected)

    def assert_origin(self, key: KeyLike, file: StrPath, line: int | None = None) -> None:
        """Assert that a key's value comes from this file, and from this line if one is given.

        `file` is the name that `drop_in` took, the path that it returned, or the end of a path, such as
        `conf.d/10-cni.toml`. A layer that is no file has a name such as `$MYAPP_PORT` or `<defaults>`.
        """
        __tracebackhide__ = True
        config = self.load()
        path, tail = home_of(config, key), "/" + os.fspath(file).lstrip("/")
        traced = tree_of(config).find(*path)
        whole = f"{self.root}{traced.origin.file}" if traced else ""
        in_file = whole.endswith(tail) or posixpath.splitext(whole)[0].endswith(tail)
        if not (traced and (in_file or traced.origin.file == file) and line in (None, traced.origin.line)):
            place = file if line is None else f"{file}:{line}"
            raise self._failure(f"expected {format_key(path)} to come from {place}", config, path)


class ContainerdNode(_Sandbox):
    """The `containerd_node` fixture. Keys may be short, and in the spelling of any config version.

    >>> node = ContainerdNode("host", "2.1")
    >>> _ = node.install("50-oom", "oom_score = -999")
    >>> node.assert_only_changed("oom_score")
    """

    def __init__(self, root: StrPath, release: str) -> None:
        super().__init__(root)
        self.release = release
        self.node = containerd.Node(release, root)
        self._as_set_up = self._predict()

    def __repr__(self) -> str:
        return short_repr(self, f"{self.release} at {self.root}")

    def write(self, path: str, content: Content) -> Path:
        written = super().write(path, content)
        self._as_set_up = self._predict()
        return written

    def install(
        self,
        name: str,
        fragment: StrPath | Mapping[str, Any],
        *,
        inherit: bool = False,
        restart: RestartLike | None = None,
    ) -> containerd.Result:
        """As `Node.install`. A string that holds an `=` is taken as TOML text, and not as a path."""
        if isinstance(fragment, str) and "=" in fragment:
            fragment = _Sandbox(self.root).write(f"/fragments/{name}", fragment)
        return self.node.install(name, fragment, inherit=inherit, restart=restart)

    def remove(self, name: str, *, restart: RestartLike | None = None) -> containerd.Result:
        """As `Node.remove`."""
        return self.node.remove(name, restart=restart)

    def set(self, key: KeyLike, value: Any, *, restart: RestartLike | None = None) -> containerd.Result:
        """As `Node.set`."""
        return self.node.set(key, value, restart=restart)

    def unset(self, key: KeyLike, *, restart: RestartLike | None = None) -> containerd.Result:
        """As `Node.unset`."""
        return self.node.unset(key, restart=restart)

    def add_mirror(
        self, name: str, registry: str, mirror: containerd.Mirror | str, *, restart: RestartLike | None = None
    ) -> containerd.Result:
        """As `Node.add_mirror`."""
        return self.node.add_mirror(name, registry, mirror, restart=restart)

    def remove_mirror(self, name: str, *, restart: RestartLike | None = None) -> containerd.Result:
        """As `Node.remove_mirror`."""
        return self.node.remove_mirror(name, restart=restart)

    def resolve_image(self, image: str) -> containerd.Pull:
        """Where a kubelet's pull would go now."""
        return containerd.resolve_image(image, DEFAULT_MAIN, self.release, root=self.root)

    def assert_pulls_from(self, image: str, *hosts: str) -> None:
        """Assert that a pull tries exactly these hosts, in this order.

        Each is a host with its port, or the start of a URL.
        """
        __tracebackhide__ = True
        pull = self.resolve_image(image)
        fits = (_is_on_host(endpoint.url, host) for host, endpoint in zip(hosts, pull.endpoints))
        if len(hosts) != len(pull.endpoints) or not all(fits):
            raise AssertionError(f"expected {', '.join(hosts)} on containerd {self.release}\n\n{pull}")

    def sync(self, *, restart: RestartLike | None = None) -> containerd.Result:
        """As `Node.sync`."""
        return self.node.sync(restart=restart)

    def load(self) -> Config:
        """What `containerd config dump` would print now."""
        return self._predict().accepted().as_dumped

    def assert_in_effect(self, key: KeyLike, expected: Any) -> None:
        """Assert that containerd would run with this value."""
        __tracebackhide__ = True
        now = self._predict().accepted()
        spelt, value = now.spelling.setting(self._full_key(key, now), expected)
        config = now.view_of(now.in_effect)
        self._assert_value(config, spelt, value, f" on {now.release}")

    def assert_only_changed(self, *keys: KeyLike) -> None:
        """Assert that only these keys and tables changed in effect since the test last wrote a file.

        The methods that count as writing a file are `write`, `main` and `drop_in`.
        """
        __tracebackhide__ = True
        now = self._predict().accepted()
        allowed = [self._full_key(key, now) for key in keys]
        others = [
            change
            for change in tree_changes(self._as_set_up, now)
            if not any(
                is_under(spelling.key(parse_key(change.key)), key)
                for spelling in SPELLINGS
                for key in allowed
            )
        ]
        if others:
            raise AssertionError(f"other keys changed on {now.release}\n\n{changes_text(others)}")

    def assert_check_clean(self, *, ignore: Iterable[str] = ()) -> None:
        """Assert that `check` finds no error and no warning."""
        __tracebackhide__ = True
        findings = containerd.check(DEFAULT_MAIN, self.release, root=self.root, ignore=ignore)
        if faults := [str(finding) for finding in findings if finding.severity != "note"]:
            raise AssertionError("\n\n".join([f"check is not clean on containerd {self.release}", *faults]))

    def _full_key(self, key: KeyLike, now: ContainerdLoad) -> Key:
        """The key that a short key meant to `set` in the files as they were set up, or else means now."""
        asked = parse_key(key)
        with suppress(ConfigError):  # the key was ambiguous, but a later change may have settled that
            if found := full_key(self._as_set_up, asked):
                return found
        return full_key(now, asked) or asked

    def _predict(self) -> ContainerdLoad:
        """Load the files as they are now. A missing main file counts as an empty one."""
        files = Files(self.root)
        if files.read_optional(DEFAULT_MAIN) is None:
            files = files.with_changes({DEFAULT_MAIN: b""})
        return ContainerdLoad(files, DEFAULT_MAIN, build_for(self.release, files))
