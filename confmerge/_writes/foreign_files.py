"""Tell, for any program, that an edit of a file would not last: by the file's folder or its first comment."""

from __future__ import annotations

import re

from .._model.keepers import Keeper

_is_vendors = re.compile(r"/usr/(?!local/etc/|src/)|/lib(64)?/|.*/(site|dist)-packages/").match
is_transient = re.compile(r"(/var)?/run/").match
_TOP_COMMENTS = re.compile(r"(?:[ \t]*(?:#.*|---)?\r?\n)*")
# What tools such as Ansible and Puppet put at the top of a file that they write again.
_GENERATED = re.compile(
    r"(?i)do not (edit|modify)|ansible managed|(managed|generated) (by|with|via) (ansible|puppet|chef|salt)"
)


def why_not_lasting(path: str) -> str | None:
    """Why an edit would not last in a file's folder. The words continue a sentence about the file."""
    if is_transient(path):
        return "lasts only until the next boot"
    return "is a vendor's file" if _is_vendors(path) else None


def end_of_tools_comment(text: str) -> int:
    """Where the comments at the top of a file end, if they say that a tool writes the file. Otherwise 0."""
    comments = _TOP_COMMENTS.match(text)
    return comments.end() if comments and _GENERATED.search(comments[0]) else 0


def keeper_by_comment(text: str) -> Keeper | None:
    """The tool that writes a file, if the comments at the top of the file say that one does."""
    if not end_of_tools_comment(text):
        return None
    advice = "make the change in that tool, or delete the comment"
    return Keeper("is written anew by a tool, as its first comment says", advice, "run")
