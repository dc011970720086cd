# Each has an entry in docs/runbook.md. `promtool test rules alerts_test.yaml` tests them.
groups:
  - name: herdmark
    rules:
      - alert: IngestDown
        expr: absent(herdmark_retention_seconds)
        for: 5m
        labels: {severity: page}
        annotations: {summary: No ingest is running.}
      - alert: JobsDown
        expr: absent(herdmark_farms)
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: Housekeeping is not running.}
      - alert: ServiceFailing
        expr: max by (service) (herdmark_troubles) > 0
        for: 10m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.service }} cannot reach a server."}
      - alert: LiveLag
        expr: max by (topic) (herdmark_lag_seconds{topic=~"frames[.].+"}) > 120
        for: 10m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.topic }} is minutes behind."}
      - alert: LagNearsRetention
        expr: max by (topic) (herdmark_lag_seconds) > scalar(max(herdmark_retention_seconds)) / 4
        for: 10m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.topic }} will begin to lose frames."}
      - alert: FramesExpired
        expr: sum by (farm) (increase(herdmark_messages_expired_total[1h])) > 0
        labels: {severity: ticket}
        annotations: {summary: "Frames of {{ $labels.farm }} expired unread."}
      - alert: DeadLetters
        expr: sum by (farm) (increase(herdmark_dead_letters_total[1h])) > 0
        labels: {severity: ticket}
        annotations: {summary: "Messages of {{ $labels.farm }} could not be processed."}
      - alert: CameraSilent
        expr: min by (farm, camera) (herdmark_last_frame_age_seconds) > 1800 < 7 * 86400
        for: 5m
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.camera }} of {{ $labels.farm }} sends nothing."}
      - alert: CameraStillLearning
        expr: >-
          max by (farm, camera) (herdmark_camera_learning) == 1
          and min by (farm, camera) (herdmark_last_frame_age_seconds) < 1800
        for: 1d
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.camera }} of {{ $labels.farm }} has no student."}
      - alert: UnknownsRising
        expr: max by (farm, camera) (herdmark_unknown_drift) > 0.15
        for: 6h
        labels: {severity: ticket}
        annotations: {summary: "{{ $labels.camera }} of {{ $labels.farm }} names fewer animals than it did."}
      - alert: MonthlyJobFailed
        expr: max by (farm) (herdmark_monthly_failed) == 1
        for: 1h
        labels: {severity: ticket}
        annotations: {summary: "The monthly job failed for {{ $labels.farm }}."}
