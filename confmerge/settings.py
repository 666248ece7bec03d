"""A source for pydantic-settings. This module needs that package; the rest of confmerge does not."""

from __future__ import annotations

from typing import Any

from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from ._host.files import Files, StrPath
from ._load.models.building import is_building
from ._load.value_layers import OverridesLike
from .systems._system import Paths, System, as_source_of, load_system

__all__ = ["SystemSource"]


class SystemSource(PydanticBaseSettingsSource):
    """Gives a `BaseSettings` the values of a `System`. Return it from `settings_customise_sources`.

    The other arguments are those of `System.load`. The class's fields give each text its type. Its defaults
    are left to pydantic, so a source of lower priority still beats them.

    pydantic's errors quote their input. So if the values hold a credential, the class gets
    `hide_input_in_errors=True`, unless it sets that option itself.

    >>> from pydantic_settings import BaseSettings
    >>> class Settings(BaseSettings, extra="ignore"):
    ...     debug: dict[str, str]
    >>> SystemSource(Settings, confmerge.System("app", confmerge.File("config.toml")))()["debug"]
    {'level': 'info'}
    """

    def __init__(
        self,
        settings_cls: type[BaseSettings],
        system: System,
        *,
        root: StrPath | None = None,
        config: StrPath | None = None,
        drop_ins: Paths = (),
        overrides: OverridesLike | None = None,
    ) -> None:
        super().__init__(settings_cls)
        self._system = as_source_of(system, settings_cls)
        self._root = root
        self._arguments = config, drop_ins, overrides

    def __call__(self) -> dict[str, Any]:
        if is_building.get():
            return {}  # `System.settings` or `check` is making the model, of a load with its own root
        load = load_system(self._system, Files(self._root), *self._arguments)
        load.raise_faults()
        if "hide_input_in_errors" not in self.config and load.config.redacted() != load.config:
            # An error about any key may quote the whole input: that of a missing key does.
            self.settings_cls.model_config["hide_input_in_errors"] = True
            self.settings_cls.model_rebuild(force=True)
        assert load.definition.model
        data: dict[str, Any] = load.definition.model.input_for(load.tree, load.record)
        return data

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        """The base class demands this method, though only its own sources call it."""
        return self().get(field_name), field_name, False

    def __repr__(self) -> str:
        return f"SystemSource({self._system!r})"
