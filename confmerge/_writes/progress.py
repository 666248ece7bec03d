"""Work out from the files how far an interrupted change got, and whether it can be finished or undone."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from .._host.file_versions import content_of, failing_as, version_of
from .._host.steps import Step
from .daemon import Daemon


class Progress:
    """The state of a change's steps, as the files on disk show it.

    Contents are compared, not times or inodes, so the answer is also right after a power cut and in a copy of
    the tree. `edited` lists the paths that another tool has changed: their content matches no step.
    """

    def __init__(self, steps: Sequence[Step]) -> None:
        self.forwards = list(steps)
        self.backwards = [step.backwards() for step in reversed(steps)]
        self._now: dict[str, bytes | None] = {}
        self._history: dict[str, list[bytes | None]] = {}
        for step in steps:
            with failing_as(step.path, "read the file"):
                self._now[step.target] = content_of(version_of(step.target))
            self._history.setdefault(step.target, [content_of(step.before)]).append(content_of(step.after))
        self._edited = {target for target, now in self._now.items() if now not in self._history[target]}
        self.edited = list(dict.fromkeys(step.path for step in steps if step.target in self._edited))

    @property
    def is_complete(self) -> bool:
        """Whether every file has its final content, or another tool's edit of that content."""
        return all(map(self._has_new_content, self._now))

    def _has_new_content(self, target: str) -> bool:
        if target in self._edited:
            return self._is_edit_of_new_content(target)
        return self._now[target] == self._history[target][-1]

    def is_relied_on(self, daemon: Daemon) -> bool:
        """Whether somebody has edited a file's new content, or undoing the change would cause a new error."""
        return any(map(self._is_edit_of_new_content, self._edited)) or self.would_break(
            daemon, self.backwards
        )

    def _is_edit_of_new_content(self, target: str) -> bool:
        """Whether an edited file is closer, line by line, to its content after the change than before."""
        history = self._history[target]
        if (content := self._now[target]) is None:
            return False
        now, old, new = (set((text or b"").splitlines()) for text in (content, history[0], history[-1]))
        return len(now ^ new) < len(now ^ old)

    def would_break(self, daemon: Daemon, steps: Iterable[Step]) -> bool:
        """Whether taking these steps would cause an error that the files do not have now."""
        now, changes = dict(self._now), {}
        for step in steps:
            if now[step.target] == content_of(step.before):
                now[step.target] = content_of(step.after)
                if not (step.after and step.after.is_link):
                    changes[step.path] = now[step.target]
        load = daemon.load()
        known = {(found.code, found.message) for found in daemon.judge.errors(load)}
        return any(
            (found.code, found.message) not in known for found in daemon.judge.errors(load.after(changes))
        )
