# Example Prometheus rules, for a scrape job named `nodgate`. Adjust the thresholds to your policies.
# Every replica reports the same database figures, hence `max`.
groups:
  - name: nodgate
    rules:
      - alert: NodgateDown
        expr: up{job="nodgate"} == 0 or absent(up{job="nodgate"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A gateway does not answer.
      - alert: NodgatePartDown
        expr: nodgate_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.part }} is down on {{ $labels.instance }}. Run `nodgate doctor`."
      - alert: NodgateReloadRefused
        expr: nodgate_reload_refused == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "An edit is not in force on {{ $labels.instance }}. Run `nodgate check --config` on its files."
      - alert: NodgateRestartNeeded
        expr: nodgate_restart_needed == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "An edit waits for a restart of {{ $labels.instance }}."
      - alert: NodgateEntriesDisabled
        expr: max by (job) (nodgate_disabled_entries) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} entries of the configuration rest on something removed. The console lists them."
      - alert: NodgateReplicaBehind
        expr: nodgate_rules_behind == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has older rules than another replica, so it neither decides nor sends."
      - alert: NodgateRequestWaitingLong
        expr: max by (job) (nodgate_oldest_waiting_request_age_seconds) > 4 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A request has waited for {{ $value | humanizeDuration }}."
      - alert: NodgateCardsUndelivered
        expr: max by (job) (nodgate_undelivered_cards) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} cards have not reached their approvers. The console lists them, with the cause."
      - alert: NodgateOutcomeUnknown
        expr: max by (job) (nodgate_unknown_outcomes) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value }} writes may or may not have been applied. Settle their cases."
      - alert: NodgateWriteFailed
        expr: sum by (job) (increase(nodgate_failed_writes_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A write has failed, so its action did not happen. The log's `operation.failed` names the run.
      - alert: NodgateCasesOpen
        expr: max by (job) (nodgate_open_cases) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} cases wait for an operator."
      - alert: NodgateQueueLagging
        expr: max by (job) (nodgate_queue_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A job is overdue by {{ $value | humanizeDuration }}. A destination is slow, or the gateway is busy."
      - alert: NodgateWritesPaused
        expr: max by (job) (nodgate_writes_paused) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Writes are still paused, so approved actions are not being sent.
      - alert: NodgateSlowAcknowledgements
        expr: >-
          histogram_quantile(0.99, sum by (job, le)
          (rate(nodgate_http_request_duration_seconds_bucket{route=~"POST /slack/events|POST /wecom/callback"}[5m]))) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Taps take over a second to acknowledge. Slack gives up after three.
      - alert: NodgateServerErrors
        expr: sum by (job) (rate(nodgate_http_request_duration_seconds_count{status="5xx"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Calls keep failing with 5xx. See the gateway's log.
