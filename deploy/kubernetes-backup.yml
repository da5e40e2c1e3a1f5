# A backup every hour, of which the newest 48 are kept on a volume of their own.
# Set the image before you apply this, and size the volume for 49 copies of the store.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: tenure-backup
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 100Gi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  # alerts.yml watches its last success under this name.
  name: tenure-backup
spec:
  schedule: "17 * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels: {app.kubernetes.io/name: tenure-backup}
        spec:
          restartPolicy: Never
          enableServiceLinks: false
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: backup
              image: tenure
              imagePullPolicy: IfNotPresent
              args: [backup, /backups, --keep, "48"]
              env:
                - {name: NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
                - {name: TENURE_ENDPOINTS, value: "https://tenure.$(NAMESPACE).svc:7420"}
                - {name: TENURE_TOKEN_FILE, value: /etc/tenure/admin-token}
                - {name: TENURE_TLS_CA, value: /etc/tenure/ca.crt}
              resources:
                requests: {cpu: 100m, memory: 64Mi}
                limits: {memory: 512Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: backups, mountPath: /backups}
                - {name: credentials, mountPath: /etc/tenure, readOnly: true}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: tenure-backup}
            - name: credentials
              secret:
                secretName: tenure
                items:
                  - {key: admin-token, path: admin-token}
                  - {key: ca.crt, path: ca.crt}
