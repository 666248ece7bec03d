"""`@check`: a function that finds one kind of trouble, with all that the runner needs to know about it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, Generic, Protocol, TypeVar, Union

from .._host.files import Files
from .._model.codes import Code
from .._model.errors import Origin
from .._model.frozen import frozen, replace
from .._model.sources import Source
from .._model.tuples import NamedTuple
from .findings import Finding


class Context(Protocol):
    """What a check looks at: a `Load`, or an object built on loads. `Load` documents these members."""

    @property
    def files(self) -> Files: ...

    @property
    def main(self) -> str: ...

    @property
    def sources(self) -> Sequence[Source]: ...

    @property
    def release_name(self) -> str | None: ...

    def editable(self, origin: Origin) -> Origin: ...

    def followable(self, help: str, path: str) -> str: ...


AnyContext = TypeVar("AnyContext", bound=Context, contravariant=True)


def _always(context: Any) -> bool:
    return True


@frozen
class Check(Generic[AnyContext]):
    """A function that `@check` has decorated, with the decorator's arguments. It can still be called."""

    find: Callable[[AnyContext], Iterable[Finding]]
    codes: tuple[Code, ...]
    needs: Callable[[AnyContext], bool]
    subject: str
    refine: Callable[[Iterable[Finding], AnyContext], Iterable[Finding]] | None
    in_proofs: bool

    def __call__(self, context: AnyContext) -> Iterable[Finding]:
        return self.find(context)

    def only_if(self, condition: Callable[[AnyContext], bool]) -> Check[AnyContext]:
        """The same check, run only on a context for which `condition` is true as well."""
        return replace(self, needs=lambda context: condition(context) and self.needs(context))


def check(
    *codes: Code,
    needs: Callable[[Any], bool] = _always,
    subject: str = "",
    refine: Callable[[Iterable[Finding], Any], Iterable[Finding]] | None = None,
    in_proofs: bool = True,
) -> Callable[[Callable[[AnyContext], Iterable[Finding]]], Check[AnyContext]]:
    """Make a check of a function that takes a context and yields findings.

    `codes`: the codes of the findings that the function makes. Those that it only passes on, such as a
    load's faults, need not be listed.
    `needs`: the check runs only on a context for which this is true.
    `subject`: what the check reads from the node, such as "the CNI folder". If reading fails, that becomes
    a `cannot-check` finding about the subject, and the other checks go on.
    `refine`: a last step for the findings of all checks, such as advice that is slow to work out. It gets
    only the findings that will be shown.
    `in_proofs`: whether the proof of each write runs this check. Give False for a check of the files'
    surroundings, such as which files are not imported.
    """
    return lambda find: Check(find, codes, needs, subject, refine, in_proofs)


def checks_in(*modules: str, beside: str = "") -> list[Check[Any]]:
    """The checks that some modules define, in order.

    A name that starts with a dot is relative to the module `beside`. Pass `__name__`, since Python 3.9
    sets `__package__` too late for a module in a zip file.
    """
    package = beside.rpartition(".")[0]
    checks = []
    for module in (import_module(name, package) for name in modules):
        for member in vars(module).values():
            if isinstance(member, Check) and member.find.__module__ == module.__name__:
                checks.append(member)
    return checks


class DeferredChecks(NamedTuple):
    """A module of checks that is slow to import, and that most contexts have no use for.

    Put it in a list of checks. The module is imported and run only if `needs` is true of the context.
    """

    module: str
    beside: str
    needs: Callable[[Any], bool]

    def checks(self) -> list[Check[Any]]:
        return checks_in(self.module, beside=self.beside)


ListedCheck = Union[Check[AnyContext], DeferredChecks]


def checks_for(context: AnyContext, listed: Iterable[ListedCheck[AnyContext]]) -> Iterator[Check[AnyContext]]:
    """The checks in a list, with those of each deferred module that this context needs."""
    for entry in listed:
        if isinstance(entry, Check):
            yield entry
        elif entry.needs(context):
            yield from entry.checks()


def all_checks(listed: Iterable[ListedCheck[AnyContext]]) -> list[Check[AnyContext]]:
    """The checks in a list, with those of every deferred module."""
    checks = []
    for entry in listed:
        if isinstance(entry, Check):
            checks.append(entry)
        else:
            checks += [deferred.only_if(entry.needs) for deferred in entry.checks()]
    return checks


def codes_in(*modules: ModuleType) -> list[Code]:
    """The codes that some modules declare or import, for a check whose helpers are in those modules."""
    members = (member for module in modules for member in vars(module).values())
    return list(dict.fromkeys(member for member in members if isinstance(member, Code)))


def common_checks() -> list[Check[Any]]:
    """The checks that every program gets, whatever its load."""
    return checks_in(".any_program", ".unfinished", beside=__name__)
