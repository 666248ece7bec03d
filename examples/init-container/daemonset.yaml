# Adds a runtime and a registry mirror to each node's containerd, whatever its release.
# To take both away again, see uninstall.yaml.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpu-config
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app: gpu-config
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 1 # an update stops at the first node where it fails; a first apply reaches all at once
  template:
    metadata:
      labels:
        app: gpu-config
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists # every taint, so also GPU nodes and the control plane
      automountServiceAccountToken: false
      # nsenter finds the host's systemctl through the host's first process.
      hostPID: true
      initContainers:
        - name: runtime
          image: example.com/gpu-config:1.0 # what the Dockerfile builds
          command: [confmerge]
          args: [install, 50-gpu, /fragments/gpu.toml, --inherit, --until-reboot,
            --root, /host, --containerd, auto, --format, json,
            --restart, nsenter --target 1 --mount -- systemctl restart containerd]
          # This is root on the node: nsenter needs it, and whoever may edit containerd's config has it anyway.
          securityContext: &root-on-the-node
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts: &host
            # All of the host, for containerd's binary, its socket, and wherever an import leads.
            # Read-only guards against mistakes, not attacks, and does not reach the mounts below /.
            - name: host
              mountPath: /host
              readOnly: true
              mountPropagation: HostToContainer
            # Files are replaced by renaming, so mount the folder, never config.toml by itself.
            - name: containerd
              mountPath: /host/etc/containerd
        - name: mirror
          image: example.com/gpu-config:1.0
          command: [confmerge]
          args: [registry, add, 50-mirror, docker.io, "https://mirror.example.com", --until-reboot,
            --root, /host, --containerd, auto, --format, json,
            --restart, nsenter --target 1 --mount -- systemctl restart containerd]
          securityContext: *root-on-the-node
          volumeMounts: *host
      containers:
        # A DaemonSet's pod must go on running. Your operator goes here; this one has no mounts and no privileges.
        - name: idle
          image: example.com/gpu-config:1.0
          command: [sleep, infinity]
          securityContext:
            runAsUser: 65534
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
      volumes:
        - name: host
          hostPath:
            path: /
            type: Directory
        - name: containerd
          hostPath:
            path: /etc/containerd
            type: DirectoryOrCreate
