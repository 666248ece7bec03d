"""Help for a name that a release does not know: the right name, or the right place."""

from functools import cache

from ...keys import Key, format_key, quote
from ...suggestions import fold, nearest_name
from ...tree import Node
from ..history import has_key, releases_with, replacement, span_of
from ..names import RUNTIMES, long_name
from ..prediction import Prediction
from ..releases import Release
from ..schema import schema_of
from ..spelling import Spelling
from .runc import RUNC_OPTIONS


def for_key(prediction: Prediction, node: Node) -> str:
    """Help for an unknown key, in the spelling of the file that has it."""
    written = node.path
    if name := _unquoted_name(prediction, node):
        return f"a dot starts another table, so put the whole name in quotes: {quote(name)}"
    if not prediction.schema.find(*prediction.spell(written)) and (
        help := _in_other_releases(prediction.release, written)
    ):
        return help
    places = _known_keys(prediction.release, _spelling_of(prediction, written))
    # The same name anywhere is a better guess than a similar one, and this table better than another.
    for cutoff, here_only in ((1, True), (1, False), (0.75, True), (0.85, False)):
        near = [(name, place) for name, place in places if not here_only or _is_beside(place, written)]
        if match := nearest_name(str(written[-1]), [name for name, _ in near], cutoff):
            found = [place for name, place in near if fold(name) == fold(match)]
            return f"did you mean {format_key(found[0][-1:])}?" if here_only else _where(found, written)
    return "remove it, or check containerd's documentation"


def _unquoted_name(prediction: Prediction, node: Node) -> str | None:
    """The name of the entry that was meant, if its dots split it, as in `mirrors.docker.io`."""
    entries = prediction.schema.find(*prediction.spell(node.path[:-2]))
    if not entries or entries.kind != "map":
        return None
    fields, parts = entries.fields["*"].fields, [str(part) for part in node.path[-2:]]
    if nearest_name(parts[-1], fields):
        return None
    while node.is_table and node.value and not fields.keys() & node.value.keys():
        part, node = next(node.children())
        parts.append(part)
    return ".".join(parts) if node.is_table and node.value else None


def _is_beside(place: Key, written: Key) -> bool:
    return _filled(place, written)[:-1] == tuple(part for part in written[:-1] if isinstance(part, str))


def _spelling_of(prediction: Prediction, written: Key) -> Spelling:
    versions = range(prediction.release.highest_version, 0, -1)
    if written[0] != "plugins":
        return Spelling.of(prediction.release, max(prediction.versions.merged, 2))
    fitting = [version for version in versions if Spelling(version).key(written) == written]
    merged = prediction.versions.merged
    return Spelling.of(prediction.release, merged if merged in fitting or not fitting else fitting[0])


@cache
def _known_keys(release: Release, spelling: Spelling) -> list[tuple[str, Key]]:
    """Each key worth advising, under its present name and under the one that it had in version 2."""
    options = [(*RUNTIMES, "*", "options", name) for name in RUNC_OPTIONS]
    keys = [
        key
        for key in [*schema_of(release.number).known_keys(), *options]
        if key[-1] != "*" and not replacement(key)
    ]
    return [(str(names.key(key)[-1]), spelling.key(key)) for names in (spelling, Spelling(2)) for key in keys]


def _in_other_releases(release: Release, key: Key) -> str | None:
    others = releases_with(key)
    for other in others:
        if other.number[:2] == release.number[:2] and not has_key(release, key):
            return f"later patches have it, such as {other.name}; upgrade containerd, or remove it"
    if others:
        return (
            replacement(key) or f"it exists only in {span_of(others)}; remove it, or check with --containerd"
        )
    return None


def _filled(place: Key, key: Key) -> Key:
    """Take each free key, such as a runtime's name, from where the key stands now."""
    return tuple(
        part if part != "*" else key[at] if key[:at] == place[:at] and at < len(key) - 1 else "NAME"
        for at, part in enumerate(place)
    )


def _where(places: list[Key], written: Key) -> str:
    filled = (_filled(place, written) for place in places)
    best = max(filled, key=lambda place: ("NAME" not in place, len(set(place) & set(written)), -len(place)))
    if len(best) == 1:
        return f"{format_key(best)} belongs at the top of the file, before the first [table] header"
    return f"it belongs at {format_key(best)}"


def for_plugin(prediction: Prediction, name: str) -> str | None:
    if name == "io":
        return """put the plugin's whole name in quotes: [plugins."io.containerd.grpc.v1.cri"]"""
    if help := _in_other_releases(prediction.release, ("plugins", name)):
        return help
    # Every name starts alike, which would make any two look close.
    spellings = {Spelling(version).plugin(known) for known in prediction.plugin_names for version in (2, 3)}
    tails = {known.removeprefix("io.containerd."): known for known in sorted(spellings)}
    near = nearest_name(long_name(name).removeprefix("io.containerd."), tails, 0.8)
    return f'did you mean "{tails[near]}"?' if near else None
