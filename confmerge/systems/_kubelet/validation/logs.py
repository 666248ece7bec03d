"""The kubelet's own log: `Validate` and `apply` in k8s.io/component-base's logs/api/v1/options.go."""

from __future__ import annotations

from ..._value_forms import Form
from ..in_force import Startup
from .forms import POSITIVE_DURATION, amount_of, between, one_of
from .rules import FormRule, Relation, Rules, needs_gate, since, until

# klog's flags, which 1.26 removed, with their defaults. Only the text format honours another value.
_KLOG_DEFAULTS: dict[str, tuple[object, ...]] = {
    "--add-dir-header": (False,),
    "--alsologtostderr": (False,),
    "--log-backtrace-at": ("",),
    "--log-dir": ("",),
    "--log-file": ("",),
    "--log-file-max-size": (1800,),
    "--logtostderr": (True,),
    "--one-output": (False,),
    "--skip-headers": (False,),
    "--skip-log-headers": (False,),
    "--stderrthreshold": ("2", "ERROR", "Error", "error"),
}


def _needs_text(setting: str, *defaults: object) -> Relation:
    return Relation(
        "{0} works only with text in {1}",
        f"{setting} logging.format",
        lambda value, format: value in (None, *defaults) or format != "json",
        "remove one of them",
    )


def _flag_sets_flush(startup: Startup) -> bool:
    return bool(startup.flag("--log-flush-frequency"))


LOG_RULES: Rules = [
    FormRule("logging.format", one_of("text", "json")),
    needs_gate("logging.format", "LoggingBetaOptions", since(25), lambda format: format == "json"),
    FormRule("logging.verbosity logging.vmodule.*.verbosity", between(0, 2**31 - 1)),
    FormRule(
        "logging.vmodule.*",
        Form(
            "a filePattern, without = or a comma",
            lambda item: item.get("filePattern") and {"=", ","}.isdisjoint(item["filePattern"]),
        ),
    ),
    _needs_text("logging.vmodule", []),
    *(_needs_text(flag, *defaults) for flag, defaults in _KLOG_DEFAULTS.items()),
    *(
        needs_gate(f"logging.options.{format}.infoBufferSize", "LoggingAlphaOptions", since(25), amount_of)
        for format in ("text", "json")
    ),
    # A file's `splitStream` is reset when the flags are parsed again.
    *(
        needs_gate(f"--log-{format}-split-stream", "LoggingAlphaOptions", since(25))
        for format in ("text", "json")
    ),
    # The timer that flushes the log panics. 1.24 takes the period only from the flag.
    FormRule("logging.flushFrequency", POSITIVE_DURATION, since(25)),
    FormRule("logging.flushFrequency", POSITIVE_DURATION, until(24), _flag_sets_flush),
]
