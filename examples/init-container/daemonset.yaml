apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpu-config
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app: gpu-config
  template:
    metadata:
      labels:
        app: gpu-config
    spec:
      initContainers:
        - name: install
          image: gpu-config # the image that the Dockerfile builds
          command: [confmerge]
          args: [install, 50-gpu, /fragments/gpu.toml, --root, /host, --inherit, --format, json]
          env:
            # The downward API lacks this. Have your operator copy it from the Node's
            # status.nodeInfo.containerRuntimeVersion, with one DaemonSet for each value.
            - name: CONFMERGE_CONTAINERD
              value: containerd://1.7.27
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            # All of the host can be read, since an import or a symlink may lead anywhere.
            - name: host
              mountPath: /host
              readOnly: true
            # Only this folder can be written. Never mount config.toml by itself.
            - name: containerd
              mountPath: /host/etc/containerd
      containers:
        # Your operator goes here. It restarts containerd when the result says restart_required.
        - name: idle
          image: gpu-config
          command: [sleep, infinity]
      volumes:
        - name: host
          hostPath:
            path: /
            type: Directory
        - name: containerd
          hostPath:
            path: /etc/containerd
            type: DirectoryOrCreate
