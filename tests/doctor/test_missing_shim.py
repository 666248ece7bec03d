"""A runtime type whose shim neither the release nor the node has."""

from sound_nodes import build, config, problems, runtime
from support import MAIN

WARNING, ERROR = ("no-such-shim", "warning", MAIN), ("missing-program", "error", MAIN)


def test_it_is_an_error_for_the_default_runtime(tmp_path):
    build(tmp_path, {MAIN: config()[MAIN].replace("runc.v2", "runc.v1")})
    assert problems(tmp_path, "2.1") == [("no-such-shim", "error", MAIN), ERROR]
    assert ERROR in problems(tmp_path, "1.7", upgrade_to="2.1")


def test_it_is_one_warning_for_another_runtime(tmp_path):
    build(tmp_path, runtime('runtime_type = "io.containerd.runc.v1"'))
    assert problems(tmp_path, "2.1") == [WARNING]
