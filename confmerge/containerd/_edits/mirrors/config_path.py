"""The drop-in that sets `config_path` for added mirrors: when it is installed, and when it may be removed."""

from __future__ import annotations

from dataclasses import replace

from ...._formats.toml import TomlSource
from ...._formats.toml_edit import flattened
from ...._load.differences import Difference
from ...._model.errors import ConfigError
from ...._model.keys import format_key
from ...._writes.blame import side_effect_refusal
from ...._writes.draft import Draft, contents_after
from ..._boot.cri import CONFIG_PATH_CONFLICT
from ..._facts.plugins import DEFAULT_MAIN
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._registries.endpoints import Registries
from ..._registries.mirrors import roots_named_in
from ..._registries.names import root_of
from ..._registries.presence import REGISTRY, folder_beside
from ..drop_ins import planner as drop_ins
from ..drop_ins.fragments import TomlFragment, read_fragment
from ..drop_ins.intents import intended_by
from ..drop_ins.staleness import refuse_loss_of_kept
from ..drop_ins.state import NodeState
from .edits import HostsEdit
from .proof import changed_by_config

DROP_IN = "registry-config-path"


def unchanged(node: NodeState) -> Draft:
    """A draft that leaves the config as it is."""
    return Draft(node.current, own_folders=node.folders)


def load_after(node: NodeState, draft: Draft) -> ContainerdLoad:
    return node.load(contents_after(node.files, draft.writes))


def with_config_path(node: NodeState, now: Registries) -> Draft:
    """A draft after which containerd reads hosts.toml files. It has no writes if containerd already does."""
    if now.listed and now.folders.roots == now.listed:
        return replace(unchanged(node), relies_on=node.relied_on if DROP_IN in node.drop_ins else ())
    return drop_ins.install(node, DROP_IN, config_path_fragment(node, now), False)


def config_path_fragment(node: NodeState, now: Registries) -> TomlFragment:
    """The fragment that makes containerd read hosts.toml files."""
    # If a file sets config_path and we get here, it lists folders, which the transfer service cannot read.
    is_list = now.listed and not now.config_path.is_built_in
    # A main file may lie where nothing can be written, as in NixOS's store.
    roots = [folder_beside(node.main), folder_beside(DEFAULT_MAIN)]
    root = next((root for root in roots if not node.current.keeper_of(f"{root}/any")), roots[0])
    table = {REGISTRY[2]: {"config_path": now.listed[0] if is_list else root}}
    return read_fragment({REGISTRY[0]: {REGISTRY[1]: table}})


def is_config_unneeded(node: NodeState, edit: HostsEdit) -> bool:
    """Whether the config holds something that only served the mirrors which `edit` takes away."""
    in_use = {node.files.real(root_of(path)) for path, file in edit.marked_after().items() if file.mirrors}
    if DROP_IN in node.drop_ins:
        return in_use.isdisjoint(map(node.files.real, roots_named_in(node.drop_ins[DROP_IN])))
    # A person may have deleted the drop-in, and not the import or the generated file that came with it.
    has_remains = not node.drop_ins and bool(node.generated or node.import_mark)
    return has_remains and bool(edit.contents) and not in_use


def without_config_path(node: NodeState, edit: HostsEdit) -> Draft:
    """Draft the removal of the drop-in. The caller has yet to prove the draft.

    Raises if somebody has added to the drop-in, or if pulls have come to rely on its `config_path`.
    """
    if DROP_IN in node.drop_ins:
        _refuse_if_extended(node.drop_ins[DROP_IN])
    draft = drop_ins.removal(node, DROP_IN) if node.drop_ins.keys() - {DROP_IN} else _last_removal(node)
    # While the older settings conflict with config_path, CRI does not start, and no hosts are read.
    if all(found.code != CONFIG_PATH_CONFLICT for found in JUDGE.findings(node.current)):
        with_path = Registries(node.current.after(edit.contents))
        without_path = Registries(load_after(node, draft).after(edit.contents))
        for name in changed_by_config(without_path, with_path):
            # A registry without a folder loses nothing. It differs only because a config_path that the
            # drop-in overrode comes back.
            if folder := with_path.route(name).folder:
                message = f"the pulls from {name} have come to rely on it"
                raise ConfigError(message, folder.origin, help="set config_path in a file of your own")
    return draft


def _refuse_if_extended(drop_in: TomlSource) -> None:
    for key, value in flattened(drop_in.data).items():
        if key[-1] not in ("version", "config_path") and value != {}:
            message = f"somebody has added {format_key(key)} to it"
            raise ConfigError(message, drop_in.origin(key), help="move that setting to a file of your own")


def _last_removal(node: NodeState) -> Draft:
    """Draft the removal of our last drop-in.

    The generated file goes too, even if it is stale. Settings of other files that it overrode take effect.
    """
    draft = drop_ins.forced_removal(node, DROP_IN)
    after = load_after(node, draft).accepted()
    refuse_loss_of_kept(node, after)
    is_own = intended_by(node.path_for(DROP_IN), node.current, after)

    def intends(difference: Difference) -> bool:
        return is_own(difference) or difference.is_set or difference.key == (*REGISTRY, "config_path")

    help = "accept that with `confmerge sync`, or keep the setting in a file of your own"
    return replace(
        draft,
        is_forced=False,
        intends=intends,
        blame=draft.blame._replace(side_effect=side_effect_refusal(help)),
    )
