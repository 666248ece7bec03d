"""The forms that the kubelet and CRI-O demand of some strings. A table of keys names one as `<cpus>`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from .._model.tuples import NamedTuple

# `IsQualifiedName` and `IsValidLabelValue` in k8s.io/apimachinery
_LABEL = r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?"
_DOMAIN = r"(?=[^/]{1,253}/)[a-z0-9]+((-+|\.)[a-z0-9]+)*"


class Form(NamedTuple):
    wording: str  # completes "KEY takes ..."
    fits: Callable[[Any], object]
    choices: tuple[str, ...] = ()  # for "did you mean"


def _is_cpu_set(text: str) -> bool:
    """Whether `Parse` in k8s.io/utils/cpuset takes a text."""
    spans = [re.fullmatch(r"\+?(\d{1,18})(?:-\+?(\d{1,18}))?", part, re.ASCII) for part in text.split(",")]
    return not text or all(span and int(span[1]) <= int(span[2] or span[1]) for span in spans)


def _matching(pattern: str) -> Callable[[Any], object]:
    return lambda text: re.fullmatch(pattern, text, re.ASCII | re.DOTALL)


FORMS = {
    "<memory>": Form("memory or hugepages-SIZE", _matching("memory|hugepages-.*")),
    "<cpus>": Form('a set of CPUs, such as "0-3,8"', _is_cpu_set),
    "<path>": Form("an absolute path", _matching("/.*")),
    "<clean-path>": Form(
        "an absolute path in ASCII, without //, /./, /../ or a slash at its end",
        _matching(r"/|(/(?!\.\.?(/|\Z))[^/\x80-\U0010ffff]+)+"),
    ),
    "<label-name>": Form('a name such as "example.com/gpu"', _matching(f"({_DOMAIN}/)?{_LABEL}")),
    "<label-value>": Form("up to 63 letters and digits, with - _ or . among them", _matching(f"({_LABEL})?")),
}
