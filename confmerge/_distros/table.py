"""The distributions, node images and installers that confmerge knows, one row each."""

from __future__ import annotations

from typing import Any, Literal

from .._model.errors import ArgumentError
from .._model.tuples import NamedTuple
from . import inputs
from .inputs import Input, Inputs

NO_DISTRO = "none"
USUAL_MAIN = "/etc/containerd/config.toml"
K0S_MERGED = "/run/k0s/containerd-cri.toml"
RANCHERS_AGENT = "/agent/etc/"  # what follows the data folder in the files of k3s and RKE2


class Occasion(NamedTuple):
    """When a distribution writes a file: in words, and as the first event that undoes an edit."""

    words: str
    event: Literal["start", "reboot", "upgrade"]


AT_START = Occasion("at each start", "start")
AT_BOOT = Occasion("at each boot", "reboot")
AT_BOOT_AND_CHANGE = Occasion("at each boot and each change of its settings", "start")
AT_UPDATE = Occasion("at each update of the node", "start")  # which may come at any time
AT_UPGRADE = Occasion("at each upgrade", "upgrade")


class OwnedFiles(NamedTuple):
    """Files that a distribution writes anew, so that an edit does not last.

    In a path, `*` stands for anything, slashes too. With a `mark`, a file counts only if that regular
    expression matches its text. A missing file has the empty text.
    """

    when: Occasion
    paths: tuple[str, ...]
    mark: str = ""


class Distro(NamedTuple):
    """A Kubernetes distribution, node image or installer. `sources` are the upstream files behind the row."""

    name: str
    title: str
    sources: str
    rewrites: tuple[OwnedFiles, ...]
    inputs: Inputs

    # How to tell that a node has it. A row without these is known by its own paths.
    os_ids: tuple[str, ...] = ()  # `ID` in os-release
    signs: tuple[str, ...] = ()  # paths that only such a node has; one is enough

    # The rest is for a distribution that starts containerd and the kubelet itself.
    units: tuple[str, ...] = ()  # the usual names of the services that start its containerd
    commands: tuple[str, ...] = ()  # a unit of any other name counts if it runs `NAME COMMAND`
    options: str = ""  # its own config file, unless its unit names another
    data: str = ""  # where it keeps its state; its option `data-dir` moves every path below that
    main: str = ""
    drop_ins: tuple[str, ...] = ()  # the folder for containerd 1.x, and the folder for 2.x
    templates: tuple[str, ...] = ()  # of the main file, in the same order
    programs: tuple[str, ...] = ()  # the folders that it puts first on containerd's PATH
    flags: tuple[tuple[str, str], ...] = ()  # those that it starts containerd with, as (name, value)
    flags_end_with: int | None = None  # from this config version on, the main file has these values
    flag_folder: str = ""  # holds the flags of each daemon in NAME, and its variables in NAME-env
    networks: str = "/etc/cni/net.d"  # its CNI folder, unless the main file names another
    vendor: str | None = None  # whose build of containerd it ships; see containerd/_facts/vendors.py
    has_idle_runtimes: bool = False  # whether its main file declares runtimes that are not installed
    logs_to_files: bool = False  # whether containerd and the kubelet log there, and not to the journal
    unproxied_options: tuple[
        tuple[str, str], ...
    ] = ()  # a server adds these to NO_PROXY; with their defaults
    kubeconfig: str = ""  # the kubelet's, if the kubelet gets the variables of the distribution's unit
    kubelet_unit: str | None = None  # if another service than `units` runs the kubelet
    kubelet_files: tuple[str, ...] = ()  # where it writes the kubelet's main file, the newest place first
    kubelet_folder: str = ""  # the kubelet's drop-ins
    kubelet_allows_roles: bool = False  # whether it is patched to take labels in node-role.kubernetes.io

    def at(self, data: str) -> Distro:
        """The distribution with its data folder moved."""
        return self.moved(self.data, data)

    def moved(self, old: str, new: str) -> Distro:
        """The distribution with a file or folder, and each path below that, in a new place."""
        paths = ("data", "rewrites", "main", "drop_ins", "templates", "programs", "flags", "networks")
        fields = (*paths, "kubeconfig", "kubelet_files", "kubelet_folder")
        return self._replace(**{name: _moved(getattr(self, name), old, new) for name in fields})


def _moved(value: Any, old: str, new: str) -> Any:
    """A field's value, with each path that lies in the folder `old` moved to the folder `new`."""
    if isinstance(value, OwnedFiles):
        return value._replace(paths=_moved(value.paths, old, new))
    if isinstance(value, tuple):
        return tuple(_moved(item, old, new) for item in value)
    return new + value.removeprefix(old) if f"{value}/".startswith(f"{old}/") else value


def _flags(root: str, state: str, address: str) -> tuple[tuple[str, str], ...]:
    return ("root", root), ("state", state), ("address", address)


def _ranchers(name: str, title: str, sources: str) -> Distro:
    """What k3s and RKE2 have in common, since RKE2 is built on k3s."""
    data = f"/var/lib/rancher/{name}"
    folder, kubelet = f"{data}/agent/etc/containerd", f"{data}/agent/etc/kubelet.conf.d"
    kubelet_paths = (f"00-{name}-defaults.conf", "10-cli-config.conf", "20-cli-config-dir/*")
    return Distro(
        name,
        title,
        sources,
        rewrites=(
            OwnedFiles(AT_START, (f"{folder}/config.toml", *(f"{kubelet}/{path}" for path in kubelet_paths))),
            OwnedFiles(AT_START, ("*/hosts.toml",), mark=rf"\A# File generated by {name}\."),
        ),
        inputs=Inputs(
            mirror=Input(
                f"/etc/rancher/{name}/registries.yaml", inputs.ranchers_mirror, then=f"restart {name}"
            ),
            kubelet=Input(
                f"/etc/rancher/{name}/config.yaml.d/90-local.yaml",
                inputs.ranchers_kubelet,
                then=f"restart {name}",
            ),
        ),
        commands=("server", "agent"),
        options=f"/etc/rancher/{name}/config.yaml",
        data=data,
        main=f"{folder}/config.toml",
        drop_ins=(f"{folder}/config.toml.d", f"{folder}/config-v3.toml.d"),
        templates=(f"{folder}/config.toml.tmpl", f"{folder}/config-v3.toml.tmpl"),
        flags=_flags(
            f"{data}/agent/containerd", "/run/k3s/containerd", "/run/k3s/containerd/containerd.sock"
        ),
        flags_end_with=3,
        vendor="k3s",
        unproxied_options=(("cluster-cidr", "10.42.0.0/16"), ("service-cidr", "10.43.0.0/16")),
        kubelet_folder=kubelet,
    )


_MICROK8S_ARGS, _MICROK8S_COMMON = "/var/snap/microk8s/current/args", "/var/snap/microk8s/common"
_TALOS_CONFIG, _TALOS_THEN = "a patch of the machine config", "apply it with `talosctl patch machineconfig`"
_NODE_CONFIG, _REPLACE = "a NodeConfig in the node's user data", "replace the node"
_BOTTLEROCKET, _APPLY = "the node's user data", "replace the node, or give the same text to `apiclient apply`"
_KOPS, _KOPS_THEN = "the cluster's spec, with `kops edit cluster`", "update the cluster, and roll its nodes"
_NIXOS, _NIXOS_THEN = "configuration.nix", "run `nixos-rebuild switch`"

# Where several rows own one file, the first counts.
_ROWS = (
    _ranchers("k3s", "k3s", "k3s-io/k3s: pkg/agent/containerd/config*.go, pkg/server/server.go")._replace(
        units=("k3s", "k3s-agent"),
        programs=("/var/lib/rancher/k3s/data/current/bin", "/var/lib/rancher/k3s/data/cni"),
        networks="/var/lib/rancher/k3s/agent/etc/cni/net.d",
    ),
    _ranchers("rke2", "RKE2", "rancher/rke2: pkg/bootstrap/bootstrap.go, and those of k3s")._replace(
        units=("rke2-server", "rke2-agent"),
        programs=("/var/lib/rancher/rke2/bin",),
        logs_to_files=True,
    ),
    Distro(
        "k0s",
        "k0s",
        "k0sproject/k0s: pkg/component/worker/containerd/component.go, pkg/component/worker/kubelet.go",
        rewrites=(
            # `isK0sManagedConfig`. From k0s 1.36, which writes config version 3, only the first line counts.
            OwnedFiles(
                AT_START,
                ("/etc/k0s/containerd.toml",),
                mark=r"(?ms)\A\Z|\A(?:|(?!.*^version *= *[3-9]).*?\n)# k0s_managed=true\r?$",
            ),
            OwnedFiles(AT_START, ("/run/k0s/*", "/var/lib/k0s/kubelet-config.yaml")),
        ),
        inputs=Inputs(
            containerd=Input(
                "a drop-in in /etc/k0s/containerd.d",
                inputs.drop_in,
                inputs.as_toml,
                then="restart k0s, and leave the k0s_managed line as it is",
            ),
            kubelet=Input(
                "k0s.yaml on the controllers",
                inputs.k0s_kubelet,
                then="restart them, and start this worker with --profile=local",
            ),
        ),
        units=("k0sworker", "k0scontroller"),
        commands=("worker", "controller"),
        data="/var/lib/k0s",
        main="/etc/k0s/containerd.toml",
        drop_ins=("/etc/k0s/containerd.d", "/etc/k0s/containerd.d"),
        programs=("/var/lib/k0s/bin",),
        flags=(
            *_flags("/var/lib/k0s/containerd", "/run/k0s/containerd", "/run/k0s/containerd.sock"),
            ("log-level", ""),
        ),
        kubeconfig="/var/lib/k0s/kubelet.conf",
        kubelet_files=("/run/k0s/kubelet/config.yaml", "/var/lib/k0s/kubelet-config.yaml"),
    ),
    Distro(
        "microk8s",
        "MicroK8s",
        "canonical/microk8s: microk8s-resources/wrappers/run-containerd-with-args",
        rewrites=(OwnedFiles(AT_START, ("/var/snap/microk8s/*/args/containerd.toml",)),),
        inputs=Inputs(),
        units=("snap.microk8s.daemon-containerd",),
        data="/var/snap/microk8s",
        main=f"{_MICROK8S_ARGS}/containerd.toml",
        drop_ins=(f"{_MICROK8S_ARGS}/conf.d", f"{_MICROK8S_ARGS}/conf.d"),
        templates=(f"{_MICROK8S_ARGS}/containerd-template.toml",),
        programs=tuple(f"/snap/microk8s/current/{part}" for part in ("usr/sbin", "usr/bin", "sbin", "bin")),
        flags=_flags(
            f"{_MICROK8S_COMMON}/var/lib/containerd",
            f"{_MICROK8S_COMMON}/run/containerd",
            f"{_MICROK8S_COMMON}/run/containerd.sock",
        ),
        flag_folder=_MICROK8S_ARGS,
        networks=f"{_MICROK8S_ARGS}/cni-network",
        vendor="microk8s",
        has_idle_runtimes=True,
        kubelet_unit="snap.microk8s.daemon-kubelite",
    ),
    Distro(
        "canonical-k8s",
        "Canonical Kubernetes",
        "canonical/k8s-snap: k8s/lib.sh, build-scripts/components/*/patches, docs/canonicalk8s/_parts",
        rewrites=(OwnedFiles(Occasion("when the node joins a cluster", "upgrade"), (USUAL_MAIN,)),),
        inputs=Inputs(
            containerd=Input(
                "the config for `k8s bootstrap` or `k8s join-cluster`",
                inputs.under("extra-node-containerd-config"),
            )
        ),
        signs=("/var/snap/k8s/common/args/containerd", "/etc/systemd/system/snap.k8s.containerd.service"),
        units=("snap.k8s.containerd",),
        data="/var/snap/k8s",
        main=USUAL_MAIN,
        programs=tuple(f"/snap/k8s/current/{part}" for part in ("usr/bin", "bin", "usr/sbin", "sbin")),
        flag_folder="/var/snap/k8s/common/args",
        vendor="microk8s",  # it has the same patch
        kubelet_unit="snap.k8s.kubelet",
        kubelet_allows_roles=True,
    ),
    Distro(
        "talos",
        "Talos",
        "siderolabs/talos: internal/app/machined/pkg/system/services/cri.go, pkg/machinery/constants",
        rewrites=(OwnedFiles(AT_BOOT_AND_CHANGE, ("/etc/*",)),),
        inputs=Inputs(
            containerd=Input(_TALOS_CONFIG, inputs.talos_containerd, then=_TALOS_THEN),
            mirror=Input(_TALOS_CONFIG, inputs.talos_mirror, then=_TALOS_THEN),
            kubelet=Input(
                _TALOS_CONFIG,
                inputs.talos_kubelet,
                then=f"{_TALOS_THEN}; if that has a KubeletConfig document, use its `config` instead",
            ),
        ),
        os_ids=("talos",),
        signs=("/etc/cri/conf.d/cri.toml",),
        main="/etc/cri/containerd.toml",  # /etc/containerd/config.toml is for Talos's own services
        programs=("/usr/bin", "/usr/local/sbin", "/usr/local/bin", "/opt/cni/bin"),
        flags=(("address", "/run/containerd/containerd.sock"),),
        kubelet_files=("/etc/kubernetes/kubelet.yaml",),
    ),
    Distro(
        "bottlerocket",
        "Bottlerocket",
        "bottlerocket-os/bottlerocket-core-kit: packages/containerd, packages/kubernetes-1.31/kubelet-config",
        rewrites=(OwnedFiles(AT_BOOT_AND_CHANGE, ("/etc/*",)),),  # /etc is a tmpfs
        inputs=Inputs(
            containerd=Input(
                _BOTTLEROCKET,
                inputs.bottlerocket_containerd,
                inputs.as_toml,
                then=_APPLY,
                otherwise="its images have a fixed set of runtimes, and its -nvidia variants that for GPUs",
            ),
            mirror=Input(_BOTTLEROCKET, inputs.bottlerocket_mirror, inputs.as_toml, then=_APPLY),
            kubelet=Input(_BOTTLEROCKET, inputs.bottlerocket_kubelet, inputs.as_toml, then=_APPLY),
        ),
        os_ids=("bottlerocket",),
        signs=("/usr/bin/shimpei", "/usr/bin/thar-be-settings"),
    ),
    Distro(
        "eks",
        "EKS's nodeadm",
        "awslabs/amazon-eks-ami: nodeadm/internal/containerd/config.go, nodeadm/internal/kubelet/config.go",
        rewrites=(
            OwnedFiles(
                AT_BOOT,
                (
                    USUAL_MAIN,
                    "/etc/containerd/base-runtime-spec.json",
                    "/etc/eks/kubelet/environment",
                    "/etc/kubernetes/kubelet/config.json",
                    "/etc/kubernetes/kubelet/config.json.d/*-nodeadm.conf",
                ),
            ),
        ),
        inputs=Inputs(
            containerd=Input(_NODE_CONFIG, inputs.nodeadm_containerd, then=_REPLACE),
            kubelet=Input(_NODE_CONFIG, inputs.nodeadm_kubelet, then=_REPLACE),
            kubelet_flags=Input(_NODE_CONFIG, inputs.nodeadm_kubelet_flags, then=_REPLACE),
        ),
        signs=(
            "/etc/systemd/system/nodeadm-config.service",
            "/etc/eks/kubelet/environment",
            "/etc/kubernetes/kubelet/config.json",
            "/etc/kubernetes/kubelet/config.json.d",
        ),
    ),
    Distro(
        "gke",
        "GKE",
        "kubernetes/kubernetes: cluster/gce/gci/configure-helper.sh; GKE's ContainerdConfig API",
        rewrites=(
            OwnedFiles(
                AT_BOOT,
                (
                    "/etc/containerd/*",  # on Container-Optimized OS, all of /etc is stateless
                    "/etc/default/kubelet",
                    "/etc/systemd/system/kubelet.service*",
                    "/home/kubernetes/kubelet-config.yaml",
                ),
            ),
        ),
        inputs=Inputs(
            mirror=Input(
                "a runtime configuration file",
                inputs.gke_mirror,
                then="give that to `gcloud container node-pools update --containerd-config-from-file`",
            ),
            kubelet=Input(
                "a node system configuration file",
                inputs.gke_kubelet,
                then="give that to `gcloud container node-pools update --system-config-from-file`",
                instead={
                    "maxPods": "make a new node pool, with "
                    "`gcloud container node-pools create NAME --max-pods-per-node={}`"
                },
            ),
        ),
        signs=("/home/kubernetes/kubelet-config.yaml",),
    ),
    Distro(
        "kops",
        "kOps's nodeup",
        "kubernetes/kops: nodeup/pkg/model/containerd.go and kubelet.go, nodeup/pkg/bootstrap/install.go",
        rewrites=(
            OwnedFiles(
                AT_BOOT,
                (
                    USUAL_MAIN,
                    "/etc/containerd/certs.d/*",
                    "/etc/sysconfig/containerd",
                    "/etc/sysconfig/kubelet",
                    "/var/lib/kubelet/kubelet.conf",
                ),
            ),
        ),
        inputs=Inputs(
            containerd=Input(
                _KOPS,
                inputs.kops_containerd,
                then=_KOPS_THEN,
                otherwise="only spec.containerd.configOverride, which replaces the whole file, takes a list",
            ),
            mirror=Input(_KOPS, inputs.kops_mirror, then=_KOPS_THEN),
            kubelet=Input(
                _KOPS, inputs.kops_kubelet, then=_KOPS_THEN, otherwise="see the fields of spec.kubelet"
            ),
        ),
        signs=("/opt/kops/conf", "/opt/kops/bin/nodeup", "/opt/kops/bin/cni-iptables-setup"),
    ),
    Distro(
        "openshift",
        "OpenShift's Machine Config Operator",
        "openshift/machine-config-operator: templates/worker/01-worker-kubelet, docs/KubeletConfigDesign.md",
        rewrites=(
            OwnedFiles(
                AT_UPDATE,
                (
                    "/etc/crio/crio.conf.d/00-default",
                    "/etc/crio/crio.conf.d/01-ctrcfg-*",
                    "/etc/kubernetes/kubelet.conf",
                    "/etc/openshift/kubelet.conf.d/20-auto-sizing.conf",
                    "/etc/systemd/system/kubelet.service",
                ),
            ),
        ),
        inputs=Inputs(kubelet=Input("a file", inputs.openshift_kubelet, then="apply it with `oc apply -f`")),
        signs=("/etc/machine-config-daemon",),
    ),
    Distro(
        "gardener",
        "Gardener's node agent",
        "gardener/gardener: pkg/nodeagent/controller/operatingsystemconfig, pkg/apis/core/v1beta1",
        rewrites=(
            # The agent sets some keys of the main file, and keeps the import of conf.d there.
            OwnedFiles(AT_UPDATE, (USUAL_MAIN, "/var/lib/kubelet/config/kubelet")),
            OwnedFiles(AT_UPDATE, ("*/hosts.toml",), mark=r"\A# managed by gardener-node-agent"),
        ),
        inputs=Inputs(
            mirror=Input("the Shoot", inputs.gardener_mirror),
            kubelet=Input(
                "the Shoot", inputs.gardener_kubelet, otherwise="see the fields of spec.kubernetes.kubelet"
            ),
        ),
        signs=("/var/lib/gardener-node-agent", "/etc/systemd/system/containerd.service.d/30-env_config.conf"),
    ),
    Distro(
        "nixos",
        "NixOS",
        "NixOS/nixpkgs: nixos/modules/virtualisation/containerd.nix, services/cluster/kubernetes/kubelet.nix",
        rewrites=(
            OwnedFiles(Occasion("at each rebuild", "start"), ("/nix/store/*", "/etc/systemd/system/*")),
        ),
        inputs=Inputs(
            containerd=Input(_NIXOS, inputs.nixos_containerd, inputs.as_nix, then=_NIXOS_THEN),
            kubelet=Input(_NIXOS, inputs.nixos_kubelet, inputs.as_nix, then=_NIXOS_THEN),
            kubelet_flags=Input(_NIXOS, inputs.nixos_kubelet_flags, inputs.as_nix, then=_NIXOS_THEN),
        ),
        os_ids=("nixos",),
    ),
    Distro(
        "kubeadm",
        "kubeadm",
        "kubernetes/kubernetes: cmd/kubeadm/app/phases/kubelet/config.go",
        rewrites=(OwnedFiles(AT_UPGRADE, ("/var/lib/kubelet/config.yaml",)),),
        inputs=Inputs(
            kubelet=Input(
                "data.kubelet of the ConfigMap kubelet-config in kube-system",
                inputs.kubelet_settings,
                then="run `kubeadm upgrade node phase kubelet-config` on the node, and restart the kubelet",
            )
        ),
        signs=("/var/lib/kubelet/kubeadm-flags.env",),
    ),
)
ROWS = {row.name: row for row in _ROWS}
# The distributions that start containerd themselves, and that `--distro` can name.
DISTROS = {row.name: row for row in _ROWS if row.main}


def distro_named(name: str) -> Distro:
    if name not in DISTROS:
        help = f"use one of {', '.join(DISTROS)}, or {NO_DISTRO}"
        raise ArgumentError(f"{name!r} is not a known distribution", help=help)
    return DISTROS[name]
