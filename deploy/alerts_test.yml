# promtool test rules alerts_test.yml
# In each test the trouble starts after 9 minutes: the alert is silent then, and fires by 29.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="tenure",instance="n1"}', values: 1x9 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureNodeDown}
      - eval_time: 29m
        alertname: TenureNodeDown
        exp_alerts:
          - exp_labels: {job: tenure, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 cannot be scraped."}
  - interval: 1m
    input_series:
      - {series: 'tenure_raft_is_leader{job="tenure",instance="n1"}', values: 1x9 0x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureNoLeader}
      - eval_time: 29m
        alertname: TenureNoLeader
        exp_alerts:
          - exp_labels: {job: tenure, severity: critical}
            exp_annotations: {summary: "No node leads, so nothing is written and every lease runs out."}
  - interval: 1m
    input_series:
      - {series: 'tenure_raft_is_leader{job="tenure",instance="n1"}', values: 1x30}
      - {series: 'tenure_members{job="tenure",instance="n1",status="unreachable"}', values: 0x5 1x23}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureMemberUnreachable}
      - eval_time: 29m
        alertname: TenureMemberUnreachable
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "A member is unreachable. Restart it, or remove it."}
  - interval: 1m
    input_series:
      - {series: 'tenure_raft_term{job="tenure",instance="n1"}', values: 2x5 3x3 4+1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureFrequentElections}
      - eval_time: 29m
        alertname: TenureFrequentElections
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "The leader keeps changing. Check the nodes' disks, CPU and network."}
  - interval: 1m
    input_series:
      - {series: 'tenure_write_seconds_bucket{job="tenure",instance="n1",le="0.256"}', values: 0+100x9 900x20}
      - {series: 'tenure_write_seconds_bucket{job="tenure",instance="n1",le="1.024"}', values: 0+100x30}
      - {series: 'tenure_write_seconds_bucket{job="tenure",instance="n1",le="+Inf"}', values: 0+100x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureSlowWrites}
      - eval_time: 29m
        alertname: TenureSlowWrites
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "One write in a hundred takes over 500 ms. Check the disks."}
  - interval: 1m
    input_series:
      - {series: 'tenure_feed_state{job="tenure",instance="n1",state="blocked"}', values: 0x9 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureFeedBlocked}
      - eval_time: 29m
        alertname: TenureFeedBlocked
        exp_alerts:
          - exp_labels: {job: tenure, severity: critical}
            exp_annotations: {summary: "The Kafka feed waits for an operator. See tenure status."}
  - interval: 1m
    input_series:
      - {series: 'tenure_feed_lag_seconds{job="tenure",instance="n1"}', values: 0.01x9 60+60x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureFeedStale}
      - eval_time: 29m
        alertname: TenureFeedStale
        exp_alerts:
          - exp_labels: {job: tenure, severity: critical}
            exp_annotations: {summary: "Changes do not reach Kafka in time, so mirrors are stale."}
  - interval: 1m
    input_series:
      - {series: 'tenure_feed_lag_seconds{job="tenure",instance="n1"}', values: 0x30}
      - {series: 'tenure_feed_state{job="tenure",instance="n1",state="unreachable"}', values: 0x9 1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureFeedStale}
      - eval_time: 29m
        alertname: TenureFeedStale
        exp_alerts:
          - exp_labels: {job: tenure, severity: critical}
            exp_annotations: {summary: "Changes do not reach Kafka in time, so mirrors are stale."}
  - interval: 1m
    input_series:
      - {series: 'tenure_change_log_bytes{job="tenure",instance="n1"}', values: 90x30}
      - {series: 'tenure_change_log_max_bytes{job="tenure",instance="n1"}', values: 100x30}
      - {series: 'tenure_feed_lag_seconds{job="tenure",instance="n1"}', values: 0x9 60+60x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureChangeLogNearlyFull}
      - eval_time: 29m
        alertname: TenureChangeLogNearlyFull
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "What Kafka has not received is about to be dropped, and to be sent as a resync."}
  - interval: 1m
    input_series:
      - {series: 'tenure_store_bytes{job="tenure",instance="n1"}', values: 80x9 95x20}
      - {series: 'tenure_store_quota_bytes{job="tenure",instance="n1"}', values: 100x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureStoreNearlyFull}
      - eval_time: 29m
        alertname: TenureStoreNearlyFull
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "The store has used nine tenths of its quota."}
  - interval: 1m
    input_series:
      - {series: 'tenure_writes_total{job="tenure",instance="n1",result="quota_exceeded"}', values: 0x9 1+1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureStoreFull}
      - eval_time: 29m
        alertname: TenureStoreFull
        exp_alerts:
          - exp_labels: {job: tenure, severity: critical}
            exp_annotations: {summary: "The quota is refusing writes."}
  - interval: 1m
    input_series:
      - {series: 'tenure_http_errors_total{job="tenure",instance="n1",code="overloaded"}', values: 0x9 5+5x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureOverloaded}
      - eval_time: 29m
        alertname: TenureOverloaded
        exp_alerts:
          - exp_labels: {job: tenure, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 is turning clients away, or is about to."}
  - interval: 1m
    input_series:
      - {series: 'tenure_http_connections{job="tenure",instance="n1"}', values: 50x9 95x20}
      - {series: 'tenure_http_max_connections{job="tenure",instance="n1"}', values: 100x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureOverloaded}
      - eval_time: 29m
        alertname: TenureOverloaded
        exp_alerts:
          - exp_labels: {job: tenure, instance: n1, severity: warning}
            exp_annotations: {summary: "n1 is turning clients away, or is about to."}
  - interval: 1m
    input_series:
      - {series: 'tenure_owner_changes_total{job="tenure",instance="n1",reason="unreachable"}', values: 0x5 5000x3 5001+1x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureOwnersFlapping}
      - eval_time: 29m
        alertname: TenureOwnersFlapping
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "Leases keep running out. Check the holders, or give them a longer TTL."}
  - interval: 1m
    input_series:
      - {series: 'tenure_unowned_entities{job="tenure",instance="n1"}', values: 0x9 3x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureEntitiesUnowned}
      - eval_time: 29m
        alertname: TenureEntitiesUnowned
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "Some entities have no owner. tenure entity get says why."}
  # Under constant writes some gateway is always a little behind, which is no trouble.
  - interval: 1m
    input_series:
      - {series: 'tenure_gateways{job="tenure",state="failed"}', values: 0x9 1x20}
      - {series: 'tenure_gateways_stalled_seconds{job="tenure"}', values: 2x9 60+60x20}
      - {series: 'tenure_gateways{job="tenure-b",state="silent"}', values: 0x9 1x20}
      - {series: 'tenure_gateways{job="tenure-c",state="current"}', values: 3x9 stale}
      - {series: 'tenure_gateways_known{job="tenure-c"}', values: 1x9 0x20}
      - {series: 'tenure_gateways_known{job="tenure-without-gateways"}', values: 0x30}
    alert_rule_test:
      - {eval_time: 9m, alertname: TenureGatewaysFailed}
      - {eval_time: 9m, alertname: TenureGatewaysOutOfDate}
      - {eval_time: 9m, alertname: TenureGatewaysUnknown}
      - eval_time: 29m
        alertname: TenureGatewaysFailed
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "Some gateways report an error. tenure gateways says which, and why."}
      - eval_time: 29m
        alertname: TenureGatewaysOutOfDate
        exp_alerts:
          - exp_labels: {job: tenure, severity: warning}
            exp_annotations: {summary: "Some gateways are silent, or stay behind. tenure gateways says which."}
          - exp_labels: {job: tenure-b, severity: warning}
            exp_annotations: {summary: "Some gateways are silent, or stay behind. tenure gateways says which."}
      - eval_time: 29m
        alertname: TenureGatewaysUnknown
        exp_alerts:
          - exp_labels: {job: tenure-c, severity: warning}
            exp_annotations: {summary: "No node can tell any more what the gateways have applied. tenure gateways says why."}
  # Backups succeed for two hours under systemd, and for four under Kubernetes.
  - interval: 1m
    input_series:
      - {series: 'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/tenure-backup.prom"}', values: 0+60x120 7200x400}
      - {series: 'node_textfile_mtime_seconds{file="/var/lib/prometheus/node-exporter/other.prom"}', values: 0x520}
      - {series: 'kube_cronjob_status_last_successful_time{cronjob="tenure-backup"}', values: 0+60x240 14400x280}
    alert_rule_test:
      - {eval_time: 4h59m, alertname: TenureBackupOld}
      - {eval_time: 7h2m, alertname: TenureBackupMissing}
      - eval_time: 7h2m
        alertname: TenureBackupOld
        exp_alerts:
          - exp_labels: {file: /var/lib/prometheus/node-exporter/tenure-backup.prom, severity: warning}
            exp_annotations: {summary: "The last good backup is over three hours old. Read the backup job's log."}
          - exp_labels: {cronjob: tenure-backup, severity: warning}
            exp_annotations: {summary: "The last good backup is over three hours old. Read the backup job's log."}
  # No backup ever succeeds.
  - interval: 1m
    input_series:
      - {series: 'node_textfile_mtime_seconds{file="other.prom"}', values: 0x200}
    alert_rule_test:
      - {eval_time: 2h59m, alertname: TenureBackupMissing}
      - eval_time: 3h2m
        alertname: TenureBackupMissing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No backup is known to have succeeded. Schedule one, and scrape its exporter."}
