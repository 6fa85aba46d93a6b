# Prometheus rules. docs/alerts.md says what to do about each.
# They group by `namespace` and `job`, so that one deployment does not hide another's trouble.
groups:
  - name: evenmatch
    rules:
      - alert: EvenmatchServiceDown
        expr: |
          group by (namespace, job, evenmatch_service) (last_over_time(evenmatch_ready[1d]))
          unless group by (namespace, job, evenmatch_service) (evenmatch_ready == 1)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No process of {{ $labels.evenmatch_service }} is ready.
          runbook: docs/alerts.md#service-down

      # Under ten tickets, the queue may just be short of players. Expired ones count too, or a
      # queue whose tickets have little patience would never look full.
      - alert: EvenmatchQueueStalled
        expr: |
          sum by (namespace, job, queue) (increase(evenmatch_statuses_total{status="matched"}[5m])) == 0
          and (
            sum by (namespace, job, queue) (evenmatch_open_tickets) >= 10
            or sum by (namespace, job, queue) (increase(evenmatch_statuses_total{status="expired"}[5m])) >= 10
          )
          unless max by (namespace, job, queue) (evenmatch_queue_paused) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Players wait in the queue {{ $labels.queue }}, and none is matched.
          runbook: docs/alerts.md#queue-stalled

      - alert: EvenmatchLagging
        expr: sum by (namespace, job, evenmatch_service) (evenmatch_lag_offsets) > 1000
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.evenmatch_service }} is {{ $value | humanize }} records behind its input."
          runbook: docs/alerts.md#lagging

      - alert: EvenmatchDeadLetters
        expr: sum by (namespace, job, evenmatch_service) (increase(evenmatch_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.evenmatch_service }} has set aside records that it could not use."
          runbook: docs/alerts.md#dead-letters

      # A few refusals are normal, as when an abort comes just after a game has finished.
      - alert: EvenmatchCommandsRefused
        expr: |
          sum by (namespace, job, of) (increase(evenmatch_outcomes_total{outcome="refused"}[10m]))
            / sum by (namespace, job, of) (increase(evenmatch_outcomes_total[10m])) > 0.05
          and sum by (namespace, job, of) (increase(evenmatch_outcomes_total{outcome="refused"}[10m])) >= 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the commands `{{ $labels.of }}` are refused."
          runbook: docs/alerts.md#commands-refused

      - alert: EvenmatchAllocatorFailing
        expr: |
          max by (namespace, job) (evenmatch_stopped_providers) > 0
          or (
            sum by (namespace, job) (increase(evenmatch_allocations_total{outcome="aborted"}[5m]))
              / sum by (namespace, job) (increase(evenmatch_allocations_total{outcome=~"aborted|assigned"}[5m])) > 0.1
            and sum by (namespace, job) (increase(evenmatch_allocations_total{outcome="aborted"}[5m])) >= 3
          )
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Lobbies get no game server.
          runbook: docs/alerts.md#allocator-failing

      - alert: EvenmatchGatewayStale
        expr: max by (namespace, job) (evenmatch_stale_seconds) > 10
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A gateway's answers are {{ $value | humanizeDuration }} old.
          runbook: docs/alerts.md#gateway-stale

      - alert: EvenmatchSettingsDisagree
        expr: |
          sum by (namespace, job, evenmatch_service) (
            increase(evenmatch_settings_refused_total[15m]) + increase(evenmatch_settings_differences_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: The processes of {{ $labels.evenmatch_service }} do not all have the same settings.
          runbook: docs/alerts.md#settings-disagree
