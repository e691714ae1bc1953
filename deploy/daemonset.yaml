# A site's node on each machine that has the label below. Its settings and its invitation are
# in /etc/treeline on that machine: see docs/start.md.
apiVersion: v1
kind: Namespace
metadata:
  name: treeline
  labels:
    # No lower level allows the machine's network, its folders or NET_RAW.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: treeline
  namespace: treeline
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: treeline
  # An update takes one site at a time, and waits until that one's window is full again.
  minReadySeconds: 60
  template:
    metadata:
      labels:
        app.kubernetes.io/name: treeline
    spec:
      nodeSelector:
        treeline/site: "true"
      # The mirror port is the machine's, and flow exports must keep their routers' addresses.
      hostNetwork: true
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables could pass for settings
      terminationGracePeriodSeconds: 60 # it writes out its flows and baselines
      containers:
        - name: node
          image: registry.example.net/treeline:VERSION
          # This address wins over the file's, so that the probes always ask at the right one.
          args: [node, --config, /etc/treeline/treeline.yaml, --http, "127.0.0.1:7402"]
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              add: [NET_RAW] # only for "interface"
          # No limits: a flood is when a node needs the most, and when you need its answers.
          resources:
            requests:
              cpu: 500m
              memory: 512Mi
          # A node may first upgrade its files.
          startupProbe:
            httpGet: {host: 127.0.0.1, port: 7402, path: /}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          # /healthz fails while the disk is full, which a restart would not mend.
          livenessProbe:
            httpGet: {host: 127.0.0.1, port: 7402, path: /}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {host: 127.0.0.1, port: 7402, path: /healthz}
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/treeline, readOnly: true}
            - {name: data, mountPath: /var/lib/treeline}
      volumes:
        # A Secret would give every machine the invitations of all.
        - name: config
          hostPath: {path: /etc/treeline, type: Directory}
        # The site's identity, history and kept flows. A folder that Kubernetes made would be root's.
        - name: data
          hostPath: {path: /var/lib/treeline, type: Directory}
