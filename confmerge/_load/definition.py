"""`Definition`: all that one load of a `System` is given."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from .._host.environment import expand_home
from .._model.rules import RuleSet
from .._model.secret_keys import NO_SECRET_KEYS, SecretKeys, joined
from .._model.tuples import NamedTuple
from .layers import Layer, for_one_load
from .value_layers import Override, Values, secrets_of

if TYPE_CHECKING:  # a program without a model must not pay for importing this
    from .models.building import AppModel


class Definition(NamedTuple):
    """The arguments of a `System`. `config`, `drop_ins` and `overrides` are the caller's, for one load."""

    name: str
    layers: Sequence[Layer]
    rules: RuleSet
    null_deletes: bool
    imports: bool
    model: AppModel | None = None
    secrets: SecretKeys = NO_SECRET_KEYS
    config: str | None = None
    drop_ins: Sequence[str] = ()
    overrides: Sequence[Override] = ()
    release: str | None = None  # as the caller names it, for a program whose releases are known
    distro: str | None = None  # the distribution that starts the program, if the caller knows that
    is_for_write: bool = False  # a change is being planned, so a doubtful error may weigh more

    @property
    def all_secrets(self) -> SecretKeys:
        """The keys that are declared secret: by `secrets=`, by the model, or by a value's own type."""
        of_model = [self.model.secret_keys] if self.model else []
        of_values = [secrets_of(layer) for layer in self.layers if isinstance(layer, Values)]
        return joined([self.secrets, *of_model, *of_values, *(given.secrets for given in self.overrides)])

    def for_one_load(self) -> Definition:
        """A copy in which the `~` of each path is expanded, and the model's defaults are worked out."""
        return self._replace(
            layers=list(map(for_one_load, self.layers)),
            config=self.config and expand_home(self.config),
            drop_ins=list(map(expand_home, self.drop_ins)),
        )
