"""Digests of the config that a running daemon has loaded, and the test of whether files still match them."""

from __future__ import annotations

from ..._model.errors import ArgumentError
from ..._model.tuples import NamedTuple
from .._facts.key_history import RECORDED_RELEASES
from .._load.load import ContainerdLoad, blank_main
from .builds import build_for
from .inputs import data_digest, settings_digest

_MOST_DIGESTS = 8


class Loaded(NamedTuple):
    """What a running daemon has loaded, as digests.

    `digests` maps each release that the daemon may be to the digests of file sets that are equivalent to what
    the daemon loaded. It is empty if the files changed before any writer took note, and then no files fit.
    """

    digests: dict[str, list[str]]
    is_guessed: bool = False  # nobody has named the release

    def fits(self, load: ContainerdLoad) -> bool:
        """Whether a restart on these files would leave the daemon as it is, whichever release it may be."""
        return bool(self.digests) and all(self._fits_on(release, load) for release in self.digests)

    def _fits_on(self, release: str, load: ContainerdLoad) -> bool:
        def is_known(load: ContainerdLoad) -> bool:
            known = self.digests[release]
            return data_digest(load) in known or settings_digest(load) in known

        if release == load.release.name and is_known(load):
            return True
        try:
            return is_known(_load_by(release, load))
        except ArgumentError:  # a newer confmerge noted a release that this version does not know
            return False

    def with_named_release(self, load: ContainerdLoad) -> Loaded:
        """Return these digests, updated by a writer who was told the release: that of `load`.

        A guess is narrowed to that release. A release that an earlier writer named is never dropped.
        """
        release = load.release.name
        if not self.is_guessed:
            return self.including(load) if self.fits(load) else self
        narrowed = Loaded({release: self.digests[release]}) if release in self.digests else self
        return Loaded({}).including(load) if narrowed.fits(load) else narrowed

    def including(self, load: ContainerdLoad) -> Loaded:
        """Add the digests of a load that is known to be equivalent to what the daemon has loaded."""
        release, own = load.release.name, [data_digest(load), settings_digest(load)]
        earlier = [digest for digest in self.digests.get(release, []) if digest not in own]
        return self._replace(digests=self.digests | {release: [*earlier, *own][-_MOST_DIGESTS:]})


def loaded_from(load: ContainerdLoad, *, is_guessed: bool) -> Loaded:
    """Return the digests for a daemon that started on these files.

    With `is_guessed`, the daemon's release is unknown, so every recorded release is covered.
    """
    loads = [_load_by(release.name, load) for release in RECORDED_RELEASES] if is_guessed else []
    loaded = Loaded({}, is_guessed)
    # The daemon is running, so it cannot be a release that refuses these files.
    accepted = [candidate for candidate in loads if not candidate.record.faults]
    for candidate in accepted or [load]:
        loaded = loaded.including(candidate)
    return loaded


def _load_by(release: str, load: ContainerdLoad) -> ContainerdLoad:
    """Load the same files as the recorded build of another release would."""
    files, main = load.files, load.main
    build = build_for(release, files, main)
    if files.overlay.get(files.real(main)) == blank_main(load.build):
        files = files.with_changes({main: blank_main(build)})
    return ContainerdLoad(files, main, build)
