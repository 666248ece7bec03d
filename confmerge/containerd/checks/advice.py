"""Help for a name that a release does not know: the right name, or the right place."""

from ...keys import Key, format_key
from ...suggestions import nearest_name
from ..history import releases_with, replacement, span_of
from ..names import RUNTIMES, long_name
from ..prediction import Prediction
from ..spelling import Spelling
from .runc import RUNC_OPTIONS


def for_key(prediction: Prediction, key: Key, written: Key) -> str:
    """`key` is where the decoder met it, and `written` where the file has it."""
    if not prediction.schema.find(*prediction.spell(key)) and (help := _in_other_releases(written)):
        return help
    name = str(key[-1])
    table = prediction.schema.find(*key[:-1])
    siblings = table.fields if table and table.kind == "table" else {}
    if same_but_for_case := nearest_name(name, siblings, cutoff=1):
        return f"did you mean {format_key([same_but_for_case])}?"
    if place := _place_for(prediction, key, written, cutoff=1):
        return place
    if sibling := nearest_name(name, siblings):
        return f"did you mean {format_key([sibling])}?"
    return (
        _place_for(prediction, key, written, cutoff=0.85) or "remove it, or check containerd's documentation"
    )


def _in_other_releases(key: Key) -> str | None:
    if others := releases_with(key):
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


def _place_for(prediction: Prediction, key: Key, written: Key, cutoff: float) -> str | None:
    options = (*prediction.spell(RUNTIMES), "*", "options")
    known = [*prediction.schema.known_keys(), *((*options, name) for name in RUNC_OPTIONS)]
    name = nearest_name(str(key[-1]), {str(place[-1]) for place in known}, cutoff)
    places = [place for place in known if place[-1] == name and prediction.spell(place) == place]
    if not places:
        return None
    filled = (_filled(place, key) for place in places)
    best = max(filled, key=lambda place: ("NAME" not in place, len(set(place) & set(key)), -len(place)))
    if len(best) == 1:
        return f"{format_key(best)} belongs at the top of the file, before the first [table] header"
    version = next((version for version in (3, 2, 1) if Spelling(version).key(written) == written), 4)
    in_files_spelling = Spelling(version if written[0] == "plugins" else max(prediction.versions.merged, 2))
    return f"it belongs at {format_key(in_files_spelling.key(best))}"


def for_plugin(prediction: Prediction, name: str) -> str | None:
    if name == "io":
        return """put the plugin's whole name in quotes: [plugins."io.containerd.grpc.v1.cri"]"""
    if help := _in_other_releases(("plugins", name)):
        return help
    # Every name starts alike, which would make any two look close.
    spellings = {Spelling(version).plugin(known) for known in prediction.plugin_names for version in (2, 3)}
    tails = {known.removeprefix("io.containerd."): known for known in sorted(spellings)}
    near = nearest_name(long_name(name).removeprefix("io.containerd."), tails, 0.8)
    return f'did you mean "{tails[near]}"?' if near else None
