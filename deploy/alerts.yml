# Prometheus alert rules for Tenure. They take one scrape job for each cluster,
# whose name starts with "tenure". docs/operations.md says what to do about each.
groups:
  - name: tenure
    rules:
      - alert: TenureNodeDown
        expr: up{job=~"tenure.*"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: TenureNoLeader
        expr: max by (job) (tenure_raft_is_leader) == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "No node leads, so nothing is written and every lease runs out."
      - alert: TenureMemberUnreachable
        expr: max by (job) (tenure_members{status="unreachable"} and on (job, instance) tenure_raft_is_leader == 1) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A member is unreachable. Restart it, or remove it."
      - alert: TenureFrequentElections
        expr: max by (job) (changes(tenure_raft_term[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "The leader keeps changing. Check the nodes' disks, CPU and network."
      - alert: TenureSlowWrites
        expr: histogram_quantile(0.99, sum by (job, le) (rate(tenure_write_seconds_bucket[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One write in a hundred takes over 500 ms. Check the disks."
      - alert: TenureFeedBlocked
        expr: max by (job) (tenure_feed_state{state="blocked"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The Kafka feed waits for an operator. See tenure status."
      - alert: TenureFeedStale
        expr: max by (job) (tenure_feed_lag_seconds > 30 or tenure_feed_state{state="unreachable"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Changes do not reach Kafka in time, so mirrors are stale."
      - alert: TenureChangeLogNearlyFull
        expr: max by (job) (tenure_change_log_bytes / tenure_change_log_max_bytes > 0.8 and tenure_feed_lag_seconds > 30)
        labels: {severity: warning}
        annotations:
          summary: "What Kafka has not received is about to be dropped, and to be sent as a resync."
      - alert: TenureStoreNearlyFull
        expr: max by (job) (tenure_store_bytes / tenure_store_quota_bytes) > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The store has used nine tenths of its quota."
      - alert: TenureStoreFull
        expr: sum by (job) (increase(tenure_writes_total{result="quota_exceeded"}[5m])) > 0
        labels: {severity: critical}
        annotations:
          summary: "The quota is refusing writes."
      - alert: TenureOverloaded
        expr: max by (job, instance) (rate(tenure_http_errors_total{code="overloaded"}[5m]) > 0 or tenure_http_connections / tenure_http_max_connections > 0.9)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is turning clients away, or is about to."
      - alert: TenureOwnersFlapping
        expr: max by (job) (changes(tenure_owner_changes_total{reason="unreachable"}[15m])) > 5
        labels: {severity: warning}
        annotations:
          summary: "Leases keep running out. Check the holders, or give them a longer TTL."
      - alert: TenureEntitiesUnowned
        expr: min by (job) (tenure_unowned_entities) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some entities have no owner. tenure entity get says why."
      - alert: TenureGatewaysFailed
        expr: max by (job) (tenure_gateways{state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some gateways report an error. tenure gateways says which, and why."
      - alert: TenureGatewaysOutOfDate
        expr: max by (job) (tenure_gateways_stalled_seconds > 60 or tenure_gateways{state="silent"} > 0)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Some gateways are silent, or stay behind. tenure gateways says which."
      - alert: TenureGatewaysUnknown
        expr: max by (job) (tenure_gateways_known) == 0 and max by (job) (max_over_time(tenure_gateways{state="current"}[1d])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "No node can tell any more what the gateways have applied. tenure gateways says why."
  # The time of the last backup that was saved and verified comes from the node exporter
  # for tenure-backup.service, and from kube-state-metrics for kubernetes-backup.yml.
  - name: tenure-backup
    rules:
      - alert: TenureBackupOld
        expr: >-
          time() - (node_textfile_mtime_seconds{file=~"(.*/)?tenure-backup.prom"}
          or kube_cronjob_status_last_successful_time{cronjob="tenure-backup"}) > 3 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last good backup is over three hours old. Read the backup job's log."
      - alert: TenureBackupMissing
        expr: >-
          absent(node_textfile_mtime_seconds{file=~"(.*/)?tenure-backup.prom"}
          or kube_cronjob_status_last_successful_time{cronjob="tenure-backup"})
        for: 3h
        labels: {severity: warning}
        annotations:
          summary: "No backup is known to have succeeded. Schedule one, and scrape its exporter."
