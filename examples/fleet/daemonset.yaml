# Examines each node once, and leaves the report in its pod's log. It changes nothing.
#   kubectl -n kube-system rollout status ds/node-doctor
#   kubectl -n kube-system logs -l app=node-doctor --tail=-1 --prefix | confmerge compare -
# For fresh reports: kubectl -n kube-system rollout restart ds/node-doctor
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-doctor
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app: node-doctor
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 100% # the pods serve nobody, so all may start anew at once
  template:
    metadata:
      labels:
        app: node-doctor
    spec:
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # So the pod also starts on a node whose CNI is broken, and sees the node's hostname and its kubelet.
      hostNetwork: true
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1 # sleep, as a container's first process, ignores SIGTERM
      containers:
        - name: doctor
          image: example.com/confmerge:1.0 # ../init-container/Dockerfile builds one
          # The pod stays whatever the exit code, so that its log does: a failure is a report too.
          # The runtime logs a long line in pieces of 16 KiB. With one stream, no message lands between them.
          command: [sh, -c, 'confmerge "$@" 2>&1; exec sleep infinity', sh]
          # Add `--upgrade-to, "2.2"` to judge an upgrade. Leave --kubelet out where the kubelet is no
          # program of its own, as on k3s.
          args: [doctor, --root, /host, --containerd, auto, --kubelet, auto, --format, jsonl]
          # The pod is ready once its report is written, which is what `rollout status` waits for.
          startupProbe:
            exec:
              command: [sh, -c, 'read -r name < /proc/1/comm && [ "$name" = sleep ]']
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 120
          resources:
            requests: {cpu: 1m, memory: 16Mi}
            limits: {memory: 512Mi}
          # It reads the host's secrets and can reach containerd's socket, which is as good as root on the
          # node. Where SELinux is enforced, it also needs seLinuxOptions of type spc_t.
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
