"""The example's image and manifests on a throwaway node. `.ci/real/init-container` prepares and runs this."""

import json
import os
import shutil
import signal
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import yaml
from daemons import BTRFS, PLAIN, Real, real_daemons

from confmerge import containerd, merge

from support import CRI, MAIN, PROJECT, write

EXAMPLE = PROJECT / "examples/init-container"
WORK = Path(os.environ.get("IMAGE_WORK", ""))
pytestmark = pytest.mark.skipif(
    not (real_daemons() and WORK.name), reason="needs a throwaway node, and .ci/real/init-container"
)


def pod_of(manifest):
    return yaml.safe_load((EXAMPLE / manifest).read_text())["spec"]["template"]["spec"]


def buildah(*words):
    line = ["env", "TMPDIR=/var/cache", "BUILDAH_ISOLATION=chroot", WORK / "buildah/usr/bin/buildah"]
    return [*line, "--storage-driver=vfs", f"--root={WORK}/storage", "--runroot=/run/buildah", *words]


@pytest.fixture(scope="module")
def container():
    """Built as the Dockerfile says, under the name that the manifests use."""
    write("/etc/containers", {"policy.json": '{"default": [{"type": "insecureAcceptAnything"}]}'})
    # buildah starts itself again with an empty environment, so LD_LIBRARY_PATH would not do.
    libraries = {f"{path.parent}\n" for path in (WORK / "buildah").rglob("*.so*")}
    write("/etc/ld.so.conf.d", {"buildah.conf": "".join(libraries)})
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/var/cache"], check=True)
    subprocess.run(["ldconfig", "-X"], check=True)
    image = pod_of("daemonset.yaml")["containers"][0]["image"]
    assert image in (EXAMPLE / "Dockerfile").read_text()
    for words in (
        ["-f", WORK / "Containerfile", "-t", "base", WORK / "base"],
        ["-f", EXAMPLE / "Dockerfile", "-t", image, "--build-arg", "BASE=localhost/base", PROJECT],
    ):
        subprocess.run(buildah("build", "--pull-never", *words), check=True)
    return subprocess.check_output(buildah("from", "--pull-never", image), text=True).strip()


@pytest.fixture(params=real_daemons())
def machine(request, tmp_path):
    """A node with containerd's unit file, where a script has taken the place of systemctl."""
    machine = Real(request.param)
    unit = f"[Service]\nExecStart=/opt/bin/containerd --config {MAIN}\n"
    write("/", {"etc/systemd/system/containerd.service": unit, "opt/bin/README": ""})
    shutil.copy(request.param, "/opt/bin/containerd")
    # As with systemd, the daemon is started from outside the container, which only asks.
    asked, done = tmp_path / "asked", tmp_path / "done"
    for path in (asked, done):
        os.mkfifo(path)
    manager = f"while read _ < {asked}; do {machine.command}; echo > {done}; done"
    script = f'#!/bin/sh\n[ "$*" = "restart containerd" ] && echo > {asked} && read _ < {done}\n'
    write(tmp_path, {"systemctl": script, "bin/README": ""})
    (tmp_path / "systemctl").chmod(0o755)
    shutil.copy(tmp_path / "systemctl", tmp_path / "bin")
    with ExitStack() as stack:
        # The image's PATH has /usr/local/bin, then /usr/bin. These mounts exist on the throwaway node alone.
        real = shutil.which("systemctl", path="/usr/local/bin:/usr/bin")
        source, target = (tmp_path / "systemctl", real) if real else (tmp_path / "bin", "/usr/local/bin")
        subprocess.run(["mount", "--bind", source, target], check=True)
        stack.callback(subprocess.run, ["umount", "--lazy", target], check=True)
        stack.enter_context(started(["sh", "-c", manager]))
        machine.reset()
        yield machine
        machine.stop()


def command_in(container, pod, spec, *more):
    """What a kubelet would run. chroot isolation always shares the host's processes, as hostPID does."""
    paths = {volume["name"]: volume["hostPath"]["path"] for volume in pod["volumes"]}
    for_nsenter = "--cap-add=CAP_SYS_ADMIN,CAP_SYS_CHROOT,CAP_SYS_PTRACE"  # this machine may lack others
    options = [for_nsenter if spec["securityContext"].get("privileged") else "--cap-drop=ALL"]
    for mount in spec["volumeMounts"]:
        access = "ro" if mount.get("readOnly") else "rw"
        options.append(f"--volume={paths[mount['name']]}:{mount['mountPath']}:rbind,{access}")
    return buildah("run", *options, *more, container, "--", *spec["command"], *spec["args"])


def start_pod(container, manifest, *more):
    """Run the init containers in order, as far as they succeed. Give each one's exit code and log."""
    pod, results = pod_of(manifest), []
    for spec in pod["initContainers"]:
        done = subprocess.run(command_in(container, pod, spec, *more), stdout=subprocess.PIPE, check=False)
        results.append({"exit": done.returncode, **json.loads(done.stdout)})
        if done.returncode:
            break
    return results


def test_install_start_again_and_uninstall(machine, container):
    def first_endpoint():
        return containerd.resolve_image("nginx", MAIN, machine.release).endpoints[0].url

    assert [one["exit"] for one in start_pod(container, "daemonset.yaml")] == [0, 0]
    assert (machine.runtimes(), "mirror.example.com" in first_endpoint()) == (["gpu", "runc"], True)
    restarts = machine.restarts()
    again = [
        (one["exit"], one["changed"], one["restarted"]) for one in start_pod(container, "daemonset.yaml")
    ]
    assert (again, machine.restarts()) == ([(0, False, False)] * 2, restarts)
    assert not machine.node.status().restart_pending
    assert [one["exit"] for one in start_pod(container, "uninstall.yaml")] == [0, 0]
    assert (machine.runtimes(), machine.files()) == (["runc"], machine.at_first)


def test_an_image_with_a_bad_fragment_leaves_the_node_working(machine, container, tmp_path):
    write(tmp_path / "fragments", {"gpu.toml": merge(BTRFS).to_toml()})
    (result,) = start_pod(container, "daemonset.yaml", f"--volume={tmp_path}/fragments:/fragments")
    assert (result["exit"], result["rolled_back"], result["recovered"]) == (2, True, True)
    assert (machine.runtimes(), machine.files()) == (["runc"], machine.at_first)


@contextmanager
def started(line, **options):
    with subprocess.Popen(line, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_the_doctor_leaves_json_in_its_log(machine, container, tmp_path):
    old = f'[{CRI}.containerd.runtimes.old]\nruntime_type = "io.containerd.runc.v1"\n'
    machine.reset(PLAIN + old)
    pod, path, deadline = pod_of("doctor.yaml"), tmp_path / "log", time.monotonic() + 30
    line = command_in(container, pod, pod["containers"][0])
    with path.open("wb") as file, started(line, stdout=file, stderr=file) as process:
        while not (log := path.read_bytes()).endswith(b"\n}\n"):
            assert (process.poll(), time.monotonic() < deadline) == (None, True), log.decode()
            time.sleep(0.1)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(1)
    # 2.1 has lost that shim already, so its upgrade breaks nothing.
    is_broken = any("runc.v1" in found["message"] for found in json.loads(log)["findings"])
    assert (is_broken, b"Zq7leak" in log) == (machine.release.startswith("1."), False)


@pytest.mark.skipif(
    "KUBERNETES" not in os.environ, reason="set KUBERNETES to a folder with its programs and etcd"
)
def test_an_api_server_accepts_the_manifests(tmp_path):
    programs, key = Path(os.environ["KUBERNETES"]), tmp_path / "key"
    subprocess.run(["openssl", "genrsa", "-out", key, "2048"], check=True)
    write(tmp_path, {"tokens": "local,admin,1,system:masters"})
    server = [programs / "kube-apiserver", "--etcd-servers=http://127.0.0.1:2379", "--allow-privileged"]
    server += ["--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [
        f"--cert-dir={tmp_path}",
        f"--token-auth-file={tmp_path}/tokens",
        "--service-account-issuer=test",
    ]
    server += [f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"]
    client = [
        programs / "kubectl",
        "--server=https://127.0.0.1:6443",
        "--token=local",
        "--kubeconfig=/dev/null",
    ]
    client += [f"--certificate-authority={tmp_path}/apiserver.crt", f"--cache-dir={tmp_path}/cache"]

    def kubectl(*words, text=None):
        return subprocess.run([*client, *words], input=text, capture_output=True, text=True, check=False)

    with started([programs / "etcd", f"--data-dir={tmp_path}/etcd"]), started(server) as process:
        deadline = time.monotonic() + 120
        while kubectl("get", "namespace", "kube-system").returncode:
            assert (process.poll(), time.monotonic() < deadline) == (None, True)
            time.sleep(0.5)
        dry_run = ["apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "-f", "-"]
        for path in sorted(EXAMPLE.glob("*.yaml")):
            done = kubectl(*dry_run, text=path.read_text())
            assert (done.returncode, done.stderr) == (0, ""), path
            assert (
                "unknown field" in kubectl(*dry_run, text=path.read_text().replace("readOnly:", "ro:")).stderr
            )
        # The one has to be able to take the other's place.
        outputs = [
            kubectl("apply", "-f", EXAMPLE / name).stdout for name in ("daemonset.yaml", "uninstall.yaml")
        ]
        assert [text.split()[-1] for text in outputs] == ["created", "configured"]
