"""The restart command as a real process. No daemon listens in these roots."""

import fcntl
import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from commands import run

from confmerge import ConfigError, containerd, systems

from hosts import BASE, GPU, Host, refusal
from support import CRI, killed_at_step, snapshot, write

DEBUG = {"crio": {"runtime": {"log_level": "debug"}}}


def failure(host, restart, **options):
    return refusal(host, lambda: host.node.install("50-gpu", GPU, restart=restart, **options))


@pytest.mark.parametrize(
    ("restart", "timeout"),
    [("", 1), ("a 'b", 1), ("no-such-program now", 1), ("true \0", 1), ("true", 0), ("true", float("inf"))],
    ids=["empty", "open quote", "no program", "NUL", "no time", "no end"],
)
def test_a_bad_command_is_refused_before_any_write(tmp_path, restart, timeout):
    assert failure(Host(tmp_path, "2.1"), restart, restart_timeout=timeout).code == "invalid-input"


@pytest.mark.parametrize(
    "rest",
    [
        " && true",
        "||true",
        "&&true",
        "; true",
        " | cat",
        " &",
        " >log",
        " 2>&1",
        " <in",
        "\ntrue",
        " 'a';b",
        ' "\\\\";b',
    ],
)
def test_a_shells_operator_is_refused_before_any_write(tmp_path, rest):
    error = failure(Host(tmp_path, "2.1"), f"true{rest}")
    assert (error.code, "no shell runs it" in error.message) == ("invalid-input", True)
    assert shlex.split(error.help.partition(": ")[2]) == ["sh", "-c", f"true{rest}"]


@pytest.mark.sample(2)
@pytest.mark.parametrize(
    "restart", ["sh -c 'true && true'", 'true "a\\";b"', r"true \;", "true\n", ["true", "&&", "a;"]]
)
def test_a_quoted_operator_is_an_argument(tmp_path, restart):
    assert systems.CRIO.install("50-debug", DEBUG, root=tmp_path, restart=restart).restarted


def test_a_urls_query_needs_no_quotes(tmp_path):
    restart = "true http://agent.example/restart?unit=crio&wait=1"
    assert systems.CRIO.install("50-debug", DEBUG, root=tmp_path, restart=restart).restarted


def test_without_h2_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "h2", None)
    host = Host(tmp_path, "2.1")
    assert failure(host, "true").code == "missing-extra"
    assert (host.node.install("50-gpu", GPU).changed, host.node.status().running) == (True, False)


def test_no_shell_reads_the_words(tmp_path):
    error = failure(Host(tmp_path, "2.1"), """sh -c 'echo "$1|$2"; exit 3' - "$HOME *" ';'""")
    assert (error.code, "exited with 3: $HOME *|;" in error.message) == ("cri-down", True)


def test_the_help_for_a_failed_command_points_at_its_output(tmp_path):
    error = failure(Host(tmp_path, "2.1"), "sh -c 'echo no such unit; exit 5'")
    assert "exited with 5: no such unit" in error.message
    assert ("command's own output" in error.help, "daemon's log" in error.help) == (True, False)


def test_the_commands_output_shows_no_credential(tmp_path):
    host = Host(tmp_path, "1.7", f'{BASE}[{CRI}.registry.configs.r.auth]\npassword = "pw-Zq7leak"')
    error = failure(host, ["sh", "-c", "echo cannot use pw-Zq7leak; exit 1"])
    assert ("cannot use" in str(error), "Zq7leak" in str(error)) == (True, False)


@pytest.mark.slow
def test_a_command_that_hangs_is_ended_with_its_children(tmp_path):
    host = Host(tmp_path / "host", "2.1")
    with open(tmp_path / "lock", "w") as lock:
        error = failure(host, ["flock", lock.name, "sleep", "1000"], restart_timeout=0.2)
        assert "did not end in 0.2 s" in error.message
        fcntl.flock(lock, fcntl.LOCK_EX)


def test_a_failure_is_json_too(tmp_path):
    host, fragment = Host(tmp_path / "host", "2.1"), write(tmp_path, {"config.toml": "oom_score = 1"})
    line = ["install", "50-a", fragment, *host.options(), "--restart", "false"]
    code, printed, errors = run(list(map(str, line)), "json")
    fields = {
        "changed": False,
        "restarted": True,
        "rolled_back": True,
        "recovered": False,
        "code": "cri-down",
    }
    assert (code, "not to blame" in errors, host.files()) == (2, True, host.at_first)
    assert fields.items() <= json.loads(printed).items()


@pytest.mark.slow
def test_a_command_that_outlives_a_killed_writer_keeps_the_lock_and_a_daemon_does_not(tmp_path):
    host, fragment = Host(tmp_path / "host", "2.1"), write(tmp_path, {"config.toml": "oom_score = 1"})
    for name in ("command", "daemon"):
        os.mkfifo(tmp_path / name)
    restart = "sh -c 'cat daemon & touch begun; cat command'"
    line = [
        sys.executable,
        "-m",
        "confmerge",
        "install",
        "50-a",
        fragment,
        *host.options(),
        "--restart",
        restart,
    ]
    with subprocess.Popen(line, cwd=tmp_path) as writer:
        while not (tmp_path / "begun").exists():
            assert writer.poll() is None
            time.sleep(0.01)
        writer.kill()
    with pytest.raises(ConfigError) as caught:
        containerd.Node("2.1", host.root, lock_timeout=0.1).sync()
    (tmp_path / "command").write_text("")
    host.node.sync()
    (tmp_path / "daemon").write_text("")
    assert (caught.value.code, host.files()) == ("lock-timeout", host.at_first)


@pytest.mark.slow
def test_another_program_is_judged_by_the_exit_code(tmp_path):
    def install(restart):
        line = ["install", "50-a", f"{tmp_path}/a.toml", "--system", "crio", "--root", f"{tmp_path}/host"]
        code, printed, _ = run([*line, "--restart", restart], "json")
        return code, *map(json.loads(printed).get, ("restarted", "rolled_back", "recovered"))

    write(tmp_path, {"a.toml": '[crio.runtime]\nlog_level = "debug"', "host/etc/crio/crio.conf": ""})
    before = snapshot(tmp_path)
    fails_on_the_drop_in = f"sh -c '! grep -rq debug {tmp_path}/host/etc/crio/crio.conf.d'"
    assert (install(fails_on_the_drop_in), snapshot(tmp_path)) == ((2, True, True, True), before)
    assert (install("false"), snapshot(tmp_path)) == ((2, True, True, False), before)
    assert [install("true"), install("false")] == [(0, True, False, None), (0, False, False, None)]


def test_another_program_is_restarted_by_the_run_after_a_kill(tmp_path):
    def install(restart):
        return systems.CRIO.install("50-a", DEBUG, root=tmp_path, restart=restart)

    write(tmp_path, {"etc/crio/crio.conf": ""})
    assert killed_at_step(0, lambda: install(lambda: os.kill(os.getpid(), signal.SIGKILL)))
    assert [found.code for found in systems.CRIO.check(root=tmp_path)] == ["unfinished-change"]
    assert (install("true").restarted, install("false").restarted) == (True, False)


@pytest.mark.sample(1)
@pytest.mark.parametrize("is_bad", [False, True])
def test_another_program_is_not_restarted_without_end_if_that_takes_the_pod_down(tmp_path, is_bad):
    drop_in = tmp_path / "etc/crio/crio.conf.d/50-a.conf"

    def restart():
        if is_bad and drop_in.exists():
            raise OSError
        os.kill(os.getpid(), signal.SIGKILL)

    def install():
        with suppress(ConfigError):
            systems.CRIO.install("50-a", DEBUG, root=tmp_path, restart=restart)

    write(tmp_path, {"etc/crio/crio.conf": ""})
    assert [killed_at_step(0, install) for _ in range(3)] == [True, True, False]
    assert (drop_in.exists(), systems.CRIO.check(root=tmp_path)) == (not is_bad, [])


def test_writers_that_roll_back_leave_no_folder_and_still_take_turns(tmp_path):
    busy, overlaps = threading.Lock(), []

    def restart():
        overlaps.append(busy.locked())
        with busy:
            time.sleep(0.01)
        raise OSError

    def install(name):
        with pytest.raises(containerd.RestartError):
            systems.CRIO.install(name, DEBUG, root=tmp_path, restart=restart)

    install("alone")
    assert snapshot(tmp_path) == {}
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(install, "abcd"))
    assert overlaps == [False] * 10


@pytest.mark.slow
@pytest.mark.parametrize("presses", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_ctrl_c_keeps_the_lock_until_the_command_ends(tmp_path, presses):
    host, fragment = Host(tmp_path / "host", "2.1"), write(tmp_path, {"config.toml": "oom_score = 1"})
    os.mkfifo(tmp_path / "command")
    line = ["-m", "confmerge", "install", "50-a", fragment, *host.options(), "--restart", "cat command"]
    # A shell starts a background job with SIGINT ignored, and the tests may be one.
    with subprocess.Popen(
        [sys.executable, *line], cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as writer:
        with open(tmp_path / "command", "w"):  # it opens once the command has begun
            for _ in range(presses):
                writer.send_signal(signal.SIGINT)
                with pytest.raises(ConfigError) as caught:
                    containerd.Node("2.1", host.root, lock_timeout=0.4).sync()
                assert caught.value.code == "lock-timeout"
        assert writer.wait() == 130
    assert (host.node.sync().changed, host.files()) == (True, host.at_first)
