"""Completion in interactive shells, set up as the manual says. .ci/real/completion runs this."""

import os
import pty
import subprocess

import pytest

from support import command, write

SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source ./_confmerge"),
    "zsh": (["zsh", "-f", "-i"], "fpath=($PWD $fpath); autoload compinit; compinit -u -D"),
}
LINES = {
    "expl\t": "explain",
    "migrate --pru\t": "migrate --prune",
    "get --def\t": "get --defaults",
    "registry res\t": "registry resolve",
    "registry add --skip\t": "registry add --skip-verify",
    "check --system kub\t": "check --system kubelet",
    "check --format gi\t": "check --format github",
    "check --root ho\t": "check --root host",
    "check --containerd 2.1 ma\t": "check --containerd 2.1 main.toml",
    "get SystemdCgroup ma\t": "get SystemdCgroup main.toml",
    "cni routes ma\t": "cni routes main.toml",
    "completion z\t": "completion zsh",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab(tmp_path, shell):
    line, set_up = SHELLS[shell]
    script = command("completion", shell).stdout
    write(tmp_path, {"_confmerge": script, "main.toml": "", "host/a": "", "hosts.toml": ""})
    typed = [set_up, 'confmerge() { echo "$*" >> ran; }', *(f"confmerge {keys}" for keys in LINES), "exit\n"]
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "TERM": "xterm"}
    with subprocess.Popen(
        ["timeout", "--foreground", "-sKILL", "60", *line],
        cwd=tmp_path,
        env=environment,
        start_new_session=True,
        **streams,
    ):
        os.close(theirs)
        os.write(ours, "\n".join(typed).encode())
        with pytest.raises(OSError):  # the terminal closes when the shell ends
            while os.read(ours, 4096):
                pass
    os.close(ours)
    assert [ran.rstrip("/") for ran in (tmp_path / "ran").read_text().splitlines()] == list(LINES.values())
