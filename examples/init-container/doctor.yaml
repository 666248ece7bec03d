# Asks each node what an upgrade of containerd would break, and leaves the answer in its pod's log, as JSON:
#   kubectl -n kube-system logs -l app=upgrade-doctor --tail=-1 --prefix
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: upgrade-doctor
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app: upgrade-doctor
  template:
    metadata:
      labels:
        app: upgrade-doctor
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1 # sleep, as a container's first process, ignores SIGTERM
      containers:
        - name: doctor
          image: example.com/gpu-config:1.0
          # Exit code 1 means findings. The pod then stays, so that its log does.
          command: [sh, -c, 'confmerge "$@"; [ $? -le 1 ] && exec sleep infinity', sh]
          args: [doctor, --root, /host, --containerd, auto, --upgrade-to, "2.2", --format, json]
          # It writes nothing. But it reads the host's secrets and can reach containerd's socket, which is as
          # good as root on the node. Where SELinux is enforced, it also needs seLinuxOptions of type spc_t.
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - name: host
              mountPath: /host
              readOnly: true
              mountPropagation: HostToContainer
      volumes:
        - name: host
          hostPath:
            path: /
            type: Directory
