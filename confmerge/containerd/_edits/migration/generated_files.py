"""Files that a program writes, and that a migration therefore does not edit as it would a person's."""

from __future__ import annotations

from ...._formats.toml import TomlSource
from ...._host.files import Files
from ...._host.writing import Write
from ...._model.codes import Code, Tag
from ...._model.errors import ConfigError, Origin
from ...._writes.marks import DROP_IN, header_of
from ...._writes.permissions import guarded_write
from ..._facts.distros import distro_owning, how_to_change
from ..._facts.releases import Release
from ..._load.load import ContainerdLoad
from ..._load.shared_tables import generated_content, kept_settings, our_files, without_our_files
from .readers import as_loaded_by, best_first, recorded_builds

REGENERATED_FILE = Code(
    "regenerated-file",
    "error",
    "Another program writes this file anew, so an edit would not last.",
    tags=[Tag.REFUSAL],
)


def regenerated(generated: TomlSource, load: ContainerdLoad, on_disk: Files) -> Write:
    """The write that builds our generated file anew from `load`, the load of the migrated files.

    Merely translating the old file would not do: it would override the settings that a migration puts into
    effect.
    """
    if load.release.merges_plugin_tables:
        load = as_loaded_by(best_first(recorded_builds(), 2)[0], load)
    drop_ins, made_folder = our_files(load.record.sources, DROP_IN), header_of(generated).get("made_folder")
    base = without_our_files(load)
    kept = kept_settings(base, drop_ins, [generated])
    content = generated_content(base, drop_ins, kept, bool(made_folder))
    copied = [load.files.real(source.name) for source in load.record.sources if "plugins" in source.data]
    return guarded_write(on_disk, generated.name, content, copied, TomlSource)


def refuse_a_distros_file(files: Files, main: str, release: Release) -> None:
    """Raise if a distribution writes the main file, since it would overwrite the migration."""
    if distro := distro_owning(files, main):
        message = f"this file is {distro.name}'s to write, so confmerge does not migrate it"
        help = how_to_change(distro, files, release)
        raise ConfigError(message, Origin(main), code=REGENERATED_FILE, help=help)
