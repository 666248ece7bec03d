"""Why a key cannot be changed."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

from ...._load.config import NO_SUCH_KEY
from ...._load.differences import Difference
from ...._load.load import Load
from ...._model.assignments import EFFECTIVE
from ...._model.errors import UNREADABLE_FILE, ConfigError, Origin, Related
from ...._model.keys import Key, format_key, is_under, quote
from ...._model.suggestions import nearest_name
from ...._model.tree import Traced, same
from ...._writes.blame import SideEffectRefusal, side_effect_refusal
from ...._writes.lasting import WOULD_NOT_LAST
from ...._writes.refusals import NOT_IN_EFFECT
from ..._checks.files import STALE_GENERATED_FILE
from ..._facts.distros import how_to_change, template_of
from ..._facts.plugins import RUNTIMES
from ..._load.acted_on import is_disabled
from ..._load.load import ContainerdLoad
from ..._load.settings import canonical_key
from ..._load.shared_tables import stale_file
from ..._node.host import FLAG_KEYS, is_read_by, launch_beside
from ..drop_ins.state import NodeState
from ..migration.generated_files import REGENERATED_FILE
from .goals import SettingGoal, deciding
from .revision import Revision


def flag_for(load: ContainerdLoad, key: Key) -> tuple[str, Traced] | None:
    """The name and value of the flag with which the node overrides a key, if it does."""
    name = next((name for name, beaten in FLAG_KEYS.items() if beaten == canonical_key(key)), None)
    if name:
        with suppress(OSError, ConfigError):  # a node that cannot be read is not judged
            launch = launch_beside(load)
            if is_read_by(load, launch) and name in launch.flags:
                return name, launch.flags[name]
    return None


def refuse_if_unread(start: Revision, goal: SettingGoal) -> None:
    """Raise if no line could reach a goal, since a flag beats the files or the key's plugin is disabled."""
    load, key = start.load, format_key(goal.key)
    if (found := flag_for(load, goal.key)) and found[1].value != goal.value:
        name, flag = found
        help = "change that flag, or remove it"
        if not flag.origin.line:
            help = "use the distribution's own option for it, such as data-dir"
        message = f"{key} would not be in effect, since containerd is started with --{name}"
        raise ConfigError(message, flag.origin, code=NOT_IN_EFFECT, help=help)
    if is_disabled(goal.key, load):
        names = (
            item for name, item in load.disabled.items() if load.spell(("plugins", name)) == goal.key[:2]
        )
        item = next(names, load.cri_disabled_by)
        keeper = start.keeper_of(item.source) if item else None
        raise ConfigError(
            f"{key} would not be in effect on {load.release}: its plugin is disabled",
            item.origin if item else None,
            code=NOT_IN_EFFECT,
            help=keeper.advice if keeper else "take this name out of disabled_plugins",
        )


def refuse_unknown_runtime(load: ContainerdLoad, goals: Sequence[SettingGoal]) -> None:
    """Raise if a goal would make a runtime without a type, as a mistyped name of a runtime does."""
    table, runtimes = load.spell(RUNTIMES), load.find(*RUNTIMES)
    keys = [goal.key for goal in goals]
    for name in (str(key[len(table)]) for key in keys if is_under(key, table)):
        if runtimes and name not in runtimes.value and (*table, name, "runtime_type") not in keys:
            help = "to make a new runtime, set its runtime_type first"
            if near := nearest_name(name, runtimes.value):
                help = f"did you mean {quote(near)}? Or, {help}"
            raise ConfigError(f"the node has no runtime {quote(name)}", code=NO_SUCH_KEY, help=help)


def refuse_mistyped_main(node: NodeState) -> None:
    """Raise if the main file is missing, unless the node's containerd would read a new file there."""
    if node.files.exists(node.main):
        return
    launch = launch_beside(node.current)
    if not is_read_by(node.current, launch):
        help = f"only the node's own main file, {launch.main}, is made; to start another, create it empty"
        raise ConfigError(
            "cannot use this file: it does not exist", Origin(node.main), code=UNREADABLE_FILE, help=help
        )


def not_in_effect(start: Revision, tried: Revision | None, goal: SettingGoal) -> ConfigError:
    """The refusal of a goal that no attempt has reached. `tried` is the first attempt, if there was one."""
    load, key = (tried or start).load, format_key(goal.key)
    winner = deciding(load, goal.key)
    parts = [part for _, part in winner.walk()][::-1] if winner else []
    sources = {source.name: source for source in load.record.sources}
    for origin in (load.editable(part.origin) for part in parts if not part.is_built_in):
        if keeper := start.keeper_of(sources[origin.file]):
            message = f"this line decides {key}, and its file {keeper.reason}"
            return ConfigError(message, origin, code=WOULD_NOT_LAST, help=keeper.advice)
    for entry in reversed(load.config.assignments):
        is_wanted = canonical_key(entry.key) == canonical_key(goal.key) and same(entry.value, goal.value)
        if tried and is_wanted and entry.outcome != EFFECTIVE:
            return ConfigError(
                f"{key} would not be in effect on {load.release}: {entry.reason}",
                tried.original(entry.by or entry.origin),
                code=NOT_IN_EFFECT,
                help="`confmerge unset` removes your lines of a key, and `confmerge explain` shows them",
            )
    message = f"no line in your files would give {key} this value on {load.release}"
    origin = (tried or start).original(winner.origin) if winner and winner.origin.line else Origin(load.main)
    return ConfigError(message, origin, code=NOT_IN_EFFECT, help="mend what `confmerge check` reports")


def without_place(start: Revision, error: ConfigError) -> ConfigError:
    """A distribution's refusal of a drop-in, with the advice on where else the setting would last."""
    distro, node = start.node.distro, start.node
    if (
        error.code != REGENERATED_FILE
        or not distro
        or not template_of(distro, node.files, node.current.release)
    ):
        return error
    help = f"{how_to_change(distro, node.files, node.current.release)}; or {error.help}"
    return ConfigError(error.message, error.origin, code=error.code, help=help, related=error.related)


def side_effect_refusal_for(before: ContainerdLoad) -> SideEffectRefusal:
    """How to refuse a side effect. If our files are stale, renewing them is the likely cause."""
    usual = side_effect_refusal("edit the files yourself, and look at the result with `confmerge diff`")

    def refusal(difference: Difference, after: Load) -> ConfigError:
        stale = None if before.record.faults else stale_file(before)
        if not stale:
            return usual(difference, after)
        return ConfigError(
            f"the installed files are stale, and renewing them changes {difference.subject}",
            difference.origin,
            code=STALE_GENERATED_FILE,
            help="see what would change with `confmerge sync --dry-run`, and run `confmerge sync` first",
            related=[Related(Origin(stale.name), "this file is stale")],
        )

    return refusal
