# Three nodes. docs/deploying.md says how to make the Secret "tenure".
# Set the image and TENURE_KAFKA_BROKERS before you apply this.
apiVersion: v1
kind: Service
metadata:
  name: tenure-peers
spec:
  clusterIP: None
  # No node is ready until they have found each other.
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: tenure}
  ports:
    - {name: https, port: 7420}
    - {name: etcd, port: 2379}
    - {name: raft, port: 7421}
    - {name: gossip, port: 7422}
    - {name: gossip-udp, port: 7422, protocol: UDP}
---
apiVersion: v1
kind: Service
metadata:
  name: tenure
spec:
  selector: {app.kubernetes.io/name: tenure}
  ports:
    - {name: https, port: 7420}
    - {name: etcd, port: 2379}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tenure
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tenure}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tenure
spec:
  serviceName: tenure-peers
  replicas: 3
  # One by one, the first would wait for ever for a quorum.
  podManagementPolicy: Parallel
  minReadySeconds: 5
  selector:
    matchLabels: {app.kubernetes.io/name: tenure}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tenure}
    spec:
      # The Service "tenure" would set variables that start with TENURE_, as flags do.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {app.kubernetes.io/name: tenure}
      containers:
        - name: tenure
          image: tenure
          imagePullPolicy: IfNotPresent
          env:
            - {name: TENURE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: TENURE_BOOTSTRAP_EXPECT, value: "3"}
            - {name: TENURE_JOIN, value: "tenure-0.tenure-peers:7422,tenure-1.tenure-peers:7422,tenure-2.tenure-peers:7422"}
            # Scaling down keeps a pod's volume, so scaling up again brings back a removed member's data.
            - {name: TENURE_REJOIN, value: "true"}
            - {name: TENURE_HTTP_ADVERTISE, value: "$(TENURE_NAME).tenure-peers.$(NAMESPACE).svc:7420"}
            - {name: TENURE_ETCD_ADDR, value: "0.0.0.0:2379"}
            - {name: TENURE_ETCD_ADVERTISE, value: "$(TENURE_NAME).tenure-peers.$(NAMESPACE).svc:2379"}
            # Gossip spreads a new address sooner than DNS does. With IPv6, write [$(POD_IP)].
            - {name: TENURE_RAFT_ADVERTISE, value: "$(POD_IP):7421"}
            - {name: TENURE_GOSSIP_ADVERTISE, value: "$(POD_IP):7422"}
            - {name: TENURE_SECRET_FILE, value: /etc/tenure/secret}
            - {name: TENURE_ADMIN_TOKEN_FILE, value: /etc/tenure/admin-token}
            - {name: TENURE_TLS_CERT, value: /etc/tenure/tls.crt}
            - {name: TENURE_TLS_KEY, value: /etc/tenure/tls.key}
            - {name: TENURE_KAFKA_BROKERS, value: "kafka:9092"}
            - {name: GOMEMLIMIT, value: 5GiB}
          ports:
            - {name: https, containerPort: 7420}
            - {name: etcd, containerPort: 2379}
            - {name: raft, containerPort: 7421}
            - {name: gossip, containerPort: 7422}
            - {name: gossip-udp, containerPort: 7422, protocol: UDP}
          # A node answers once it has loaded its snapshot.
          startupProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: https, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 2
            timeoutSeconds: 2
          # The limit is meant for the default quota. A CPU limit would cause elections.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 6Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: credentials, mountPath: /etc/tenure, readOnly: true}
      volumes:
        - name: credentials
          secret: {secretName: tenure}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
