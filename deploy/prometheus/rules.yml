# Alerts on stream-gnm itself. Alerts on your series are [[alerts]] rules in its config file.
# These expect the workers in a job named stream-gnm-worker, and `serve` in stream-gnm-serve.
groups:
  - name: stream-gnm
    rules:
      - alert: StreamGnmFeedStopped
        # The counter covers a worker that has seen no reading since it started.
        expr: sum by (job, namespace) (increase(stream_gnm_readings_total[10m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker has had a reading for 15 minutes.
          description: Check the producers. Rules for silent series need other series to keep time.

      - alert: StreamGnmDown
        expr: up{job=~"stream-gnm-(worker|serve)"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: StreamGnmNoWorkers
        expr: absent(stream_gnm_worker_state)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No worker is being scraped.

      - alert: StreamGnmWorkerNotRunning
        expr: stream_gnm_worker_state{state="running"} == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has not been running for 10 minutes."
          description: Its /readyz says whether it is restoring, stalled or cut off from Kafka.

      - alert: StreamGnmSettingsDiffer
        expr: max by (job, namespace) (stream_gnm_partitions_with_other_settings) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: The workers of one group have had different settings for 30 minutes.
          description: Their logs name the keys. Finish the rollout, or roll it back.

      - alert: StreamGnmFallingBehind
        expr: >
          sum by (job, namespace) (stream_gnm_lag_records) > 1000
          and sum by (job, namespace) (deriv(stream_gnm_lag_records[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The backlog has grown for 15 minutes.
          description: Start another worker in the group.

      - alert: StreamGnmDeadLetters
        expr: >
          sum by (job, namespace) (rate(stream_gnm_dead_letters_total[10m]))
          / sum by (job, namespace) (rate(stream_gnm_records_total[10m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of records are unreadable."
          description: The dead-letter topic has each one, with its reason.

      - alert: StreamGnmSeriesRefused
        expr: increase(stream_gnm_set_aside_total{reason="series_limit"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is refusing new series."
          description: Raise max_series and the memory limit, add a worker, or exclude series.

      - alert: StreamGnmWorseThanNaive
        expr: stream_gnm_relative_rmse > 1.1
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Forecasts on {{ $labels.instance }} are worse than repeating the last value.

      - alert: StreamGnmAlertsNotForwarded
        expr: increase(stream_gnm_serve_posts_total{result="failed"}[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot post to Alertmanager."

      - alert: StreamGnmAlertsNotPosted
        expr: stream_gnm_serve_alerts_unposted > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} alerts are firing and page no one ({{ $labels.reason }})."
          description: The dashboard marks them. Old ones belong to a feed that is behind or has ended.
