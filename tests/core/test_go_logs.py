"""The reason that a Go program gives for its exit. The lines are those of real kubelets and containerds."""

import pytest

from confmerge._formats.go_logs import fatal_words, last_complaint, log_lines

KLOG = "E1231 02:06:51.885974    1064 server.go:199] "
NOISE = KLOG + '"Image garbage collection failed once" err="invalid capacity 0 on image filesystem"'


def parsed(text):
    return log_lines((0.0, line) for line in text.split("\n"))


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (KLOG + r'"command failed" err="invalid argument \"a\\b\""', r'invalid argument "a\b"'),
        (f'{KLOG}"Failed to listen and serve" err="in use"\n{NOISE}', "Failed to listen and serve: in use"),
        (KLOG + '"command failed" err=<\n\tone err="x"\n\ttwo\n > path="/a"', 'one err="x"\ntwo'),
        (KLOG + '"command failed" spec=<\n\ta\n > err=<\n\tcut short', "cut short"),
        ("panic: first [recovered]\npanic: second\n\ngoroutine 1 [running]:", "panic: first [recovered]"),
        (f"F{KLOG[1:]}failed to run Kubelet: swap is on\n{NOISE}", "failed to run Kubelet: swap is on"),
        ("Error: unknown flag: --nope\nUsage:\n  kubelet [flags]", "unknown flag: --nope"),
        ('{"ts":1.2,"msg":"Golang","v":0}\n{"ts":1.3,"msg":"command failed","err":"no file"}', "no file"),
        ("containerd: failed to get listener", "failed to get listener"),
        (
            'time="2026-12-31T02:07:28Z" level=fatal msg="Failed to run CRI" error="bad"',
            "Failed to run CRI: bad",
        ),
        ('{"error":"bad","level":"fatal","msg":"serve failure"}', "serve failure: bad"),
        (rf'time="x" level=info msg="{KLOG}\"command failed\" err=\"bad\"" component=kubelet', "bad"),
        (KLOG + '"Failed to start healthz server" err="in use"', ""),
        (f'{NOISE}\n{{"not json\n{{"msg": 1}}\n"', ""),
    ],
)
def test_fatal_words(log, words):
    assert fatal_words(parsed(log)) == words


def test_an_error_long_before_the_end_is_not_the_reason():
    lines = log_lines([(0.0, KLOG + '"Failed to start x" err="y"'), (60.0, f'I{KLOG[1:]}"Shutting down"')])
    assert (fatal_words(lines), last_complaint(lines)) == ("", "")


def test_the_last_complaint_may_be_a_wrapper_scripts():
    log = "start.sh: line 3: FOO: unbound variable\nFlag --port has been deprecated, use the file"
    assert last_complaint(parsed(log)) == "start.sh: line 3: FOO: unbound variable"
