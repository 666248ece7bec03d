"""What a daemon has loaded, as digests: how they are gathered, and whether given files fit them."""

from __future__ import annotations

from typing import NamedTuple

from ..._model.errors import ArgumentError
from .._facts.key_history import RECORDED_RELEASES
from .._load.load import ContainerdLoad, blank_main
from .builds import build_for
from .inputs import data_digest, settings_digest

_MOST_DIGESTS = 8


class Loaded(NamedTuple):
    """For each release that the daemon may be, the digests of files that mean what it has loaded.

    There are none if the files had changed before anybody took note, and then no files fit.
    """

    digests: dict[str, list[str]]
    is_guessed: bool = False  # nobody has named the release

    def fits(self, load: ContainerdLoad) -> bool:
        """Whether the daemon would start on these files as it runs now, whichever release it is."""
        return bool(self.digests) and all(self._fits_on(release, load) for release in self.digests)

    def _fits_on(self, release: str, load: ContainerdLoad) -> bool:
        def is_known(load: ContainerdLoad) -> bool:
            known = self.digests[release]
            return data_digest(load) in known or settings_digest(load) in known

        if release == load.release.name and is_known(load):
            return True
        try:
            return is_known(_load_by(release, load))
        except ArgumentError:  # a later confmerge knows more releases
            return False

    def with_named_release(self, load: ContainerdLoad) -> Loaded:
        """With what a writer adds who names the release. That ends a guess, but overrules no other writer."""
        release = load.release.name
        if not self.is_guessed:
            return self.including(load) if self.fits(load) else self
        narrowed = Loaded({release: self.digests[release]}) if release in self.digests else self
        return Loaded({}).including(load) if narrowed.fits(load) else narrowed

    def including(self, load: ContainerdLoad) -> Loaded:
        """With the digests of a load that is known to mean what the daemon has loaded."""
        release, own = load.release.name, [data_digest(load), settings_digest(load)]
        earlier = [digest for digest in self.digests.get(release, []) if digest not in own]
        return self._replace(digests=self.digests | {release: [*earlier, *own][-_MOST_DIGESTS:]})


def loaded_from(load: ContainerdLoad, *, is_guessed: bool) -> Loaded:
    """What a daemon has loaded that started on these files."""
    loads = [_load_by(release.name, load) for release in RECORDED_RELEASES] if is_guessed else []
    loaded = Loaded({}, is_guessed)
    # The daemon runs, so it is none of the releases that refuse the files.
    for each in [each for each in loads if not each.record.faults] or [load]:
        loaded = loaded.including(each)
    return loaded


def _load_by(release: str, load: ContainerdLoad) -> ContainerdLoad:
    """The same files, as the recorded build of a release loads them."""
    files, main = load.files, load.main
    build = build_for(release, files, main)
    if files.overlay.get(files.real(main)) == blank_main(load.build):
        files = files.with_changes({main: blank_main(build)})
    return ContainerdLoad(files, main, build)
