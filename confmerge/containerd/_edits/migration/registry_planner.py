"""Turn `mirrors` and `configs.*.tls` into hosts.toml files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ...._checks.findings import Finding, at_editable_lines, finding, with_source_lines
from ...._distros.owners import owner_of
from ...._host.files import Files, StrPath, clean, is_stream
from ...._host.writing import Write, changes_of
from ...._load.differences import Difference
from ...._model.codes import Code, Tag
from ...._model.errors import ArgumentError, ConfigError, Origin, Related
from ...._model.keepers import Advice
from ...._writes.blame import Blame
from ...._writes.draft import Draft
from ...._writes.lasting import UNTIL_REBOOT, WOULD_NOT_LAST, Lasting
from ...._writes.plan import Plan
from ...._writes.writer import Writer
from ..._facts.plugins import inside_plugin
from ..._judge import JUDGE
from ..._load.load import ContainerdLoad
from ..._registries.endpoints import Registries
from ..._registries.names import DEFAULT, checked_registry
from ..._registries.presence import REGISTRY, folder_beside
from ..hosts_writes import hosts_path, hosts_write
from .generated_files import refuse_a_distros_file
from .obsolete_keys import NO_SUCCESSOR
from .readers import Readers, writer_for
from .registry_edits import OldSettings
from .registry_goal import Goal
from .registry_proof import prove_endpoints

CREDENTIALS_STAY = Code(
    "credentials-stay",
    "note",
    "`configs.*.auth` or `auths` remain in the config, since `hosts.toml` has no keys for them.",
    tags=[Tag.OF_PLAN],
)
NOTHING_TO_MIGRATE = Code(
    "nothing-to-migrate",
    "note",
    "The files hold no setting that the migration would change.",
    tags=[Tag.OF_PLAN],
)


def plan_registry_migration(
    path: StrPath,
    release: StrPath | None = None,
    *,
    root: StrPath | None = None,
    config_path: str | None = None,
    keep: Iterable[str] = (),
    force: bool = False,
    until_reboot: bool = False,
) -> Plan:
    """Plan to replace `mirrors` and `configs.*.tls` by hosts.toml files in `config_path`.

    By default, `config_path` is certs.d beside the main file. Raises `ConfigError` unless every registry
    keeps its endpoints. That is proven on `release`, or else on the node's containerd, or else on each
    release that loads the files. `keep` lists registries on localhost that the files do not mention, and
    that must stay plain HTTP. With `force`, existing hosts.toml files may change a registry's endpoints.
    With `until_reboot`, the files are changed even if the next boot undoes that, as for `Node`.

    >>> plan_registry_migration("/etc/containerd/config.toml", "1.7", root="legacy").files
    ['/etc/containerd/certs.d/docker.io/hosts.toml', '/etc/containerd/config.toml']
    """
    return registry_migration(path, release, root, config_path, keep, force, until_reboot).plan()


def registry_migration(
    path: StrPath,
    release: StrPath | None,
    root: StrPath | None,
    config_path: str | None,
    keep: Iterable[str],
    force: bool,
    until_reboot: bool = False,
) -> Writer:
    """The `Writer` behind `plan_registry_migration` and `confmerge registry migrate`."""
    names = [checked_registry(name) for name in ([keep] if isinstance(keep, str) else keep)]
    if config_path is not None and not (config_path.startswith("/") and config_path.isprintable()):
        raise ArgumentError(f"{config_path!r} is not an absolute path", help="write it as the node sees it")
    main = Files(root).main_name(path)
    if is_stream(main):
        raise ArgumentError("registry migrate needs a main file, not standard input")

    def planner(files: Files, readers: Readers) -> Draft:
        readers.refuse_a_drop_in("config_path holds for the registry settings of all files")
        return draft_registry_migration(readers.loads(files), config_path, names, force)

    lasting = Lasting(until_reboot=until_reboot, adviser=_offer_until_reboot)
    return replace(writer_for(root, main, release, planner), lasting=lasting)


def _offer_until_reboot(files: Files, refusal: ConfigError) -> Advice | None:
    """Name `--until-reboot` in the refusal of a file that lasts until the next boot."""
    owner = owner_of(files, refusal.file) if refusal.file and refusal.code == WOULD_NOT_LAST else None
    return Advice(f"{refusal.help}; {UNTIL_REBOOT}") if owner and owner.when.event == "reboot" else None


def draft_registry_migration(
    loads: list[ContainerdLoad], config_path: str | None = None, keep: Sequence[str] = (), force: bool = False
) -> Draft:
    """Draft the move to hosts.toml files. `loads` has a load for each release that may read the files."""
    goals = [Goal(load, keep) for load in loads]
    goal = next((goal for goal in goals if goal.has_work), None)
    if not goal:
        message = "no mirrors or configs.*.tls are in effect"
        help = "if a file has some, run `confmerge check`"
        note = finding(NOTHING_TO_MIGRATE, Origin(loads[0].main), message, help)
        return Draft(loads[0], warnings=[note])
    now, before = goal.now, goal.now.load
    is_set = now.listed and not now.config_path.is_built_in
    root = clean(config_path or (now.listed[0] if is_set else now.files.absolute(folder_beside(before.main))))
    if ":" in root:
        raise ArgumentError(f"{root} cannot be config_path, where a colon parts folders", help="name another")
    settings = OldSettings(now, goal.tls)
    edits = settings.writes(root)
    if any(edit.path == before.main for edit in edits):
        refuse_a_distros_file(before.files, before.main, before.release)
    writes = [*_hosts_writes(goal, before.after(changes_of(edits))), *edits]
    warnings = [*_left_behind(settings), *_credentials(now)]
    for release_goal in goals:
        try:
            warnings += prove_endpoints(release_goal, writes, force)
        except ConfigError as error:
            if release_goal is not goal:
                error.message += f" (on {release_goal.now.load.release})"
                error.help = "releases read these files differently, so add --containerd RELEASE, or auto"
            raise
    distinct = {(found.code, found.origin): found for found in warnings}
    warnings = with_source_lines(at_editable_lines(distinct.values(), before), before.record.sources)
    return Draft(
        before,
        writes,
        _is_part_of_the_move,
        warnings,
        Blame(before.editable),
        other_readers={load: JUDGE for load in loads if load is not before},
        own_folders=[root],
    )


def _is_part_of_the_move(difference: Difference) -> bool:
    """Whether a difference is in an old setting, in `config_path`, or in a registry's endpoints.

    Endpoints may differ here because `prove_endpoints` has compared them with the goal, which includes TLS
    settings that are ignored today.
    """
    key = difference.key
    is_old_setting = key[:3] == REGISTRY and (key[3] in ("mirrors", "config_path") or key[5:6] == ("tls",))
    return is_old_setting or difference.registry is not None


def _hosts_writes(goal: Goal, edited: ContainerdLoad) -> list[Write]:
    """A new hosts.toml for each registry that would miss its goal without one. No hosts.toml is replaced."""
    writes: list[Write] = []
    files = goal.now.files
    for names in ([DEFAULT], goal.names):  # `_default` first: it serves each registry without a folder
        registries = Registries(edited.after(changes_of(writes)) if writes else edited)
        for name in names:
            path, wanted = hosts_path(registries.folders, name), goal.route(name)
            if registries.route(name).behaviour != wanted.behaviour and not files.read_optional(path):
                made_from = {host.origin.file for host in wanted.hosts if host.origin.line and host.header}
                writes.append(hosts_write(files, path, goal.content(name), made_from))
    return writes


def _left_behind(settings: OldSettings) -> Iterator[Finding]:
    for traced in settings.left_behind:
        message = f"{inside_plugin(traced.path)} has no effect, so it becomes a comment"
        yield finding(NO_SUCCESSOR, traced.origin, message, "`confmerge check` says why")


def _credentials(now: Registries) -> Iterator[Finding]:
    if lines := [login for _, login in now.logins]:
        message = "these credentials must stay in the config, since hosts.toml has no keys for them"
        help = "they work beside config_path, with the local puller; pull secrets can replace them"
        related = [Related(line.origin, "and these") for line in lines[1:]]
        yield finding(CREDENTIALS_STAY, lines[0].origin, message, help, related)
