# Each alert is quiet at first and then fires, for the one series that is at fault.
rule_files: [alerts.yaml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'herdmark_retention_seconds', values: 1000x10 stale}
    alert_rule_test:
      - {alertname: IngestDown, eval_time: 14m}
      - alertname: IngestDown
        eval_time: 17m
        exp_alerts:
          - exp_labels: {severity: page}
            exp_annotations: {summary: No ingest is running.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_farms', values: 0x10 stale}
    alert_rule_test:
      - {alertname: JobsDown, eval_time: 20m}
      - alertname: JobsDown
        eval_time: 27m
        exp_alerts:
          - exp_labels: {severity: ticket}
            exp_annotations: {summary: Housekeeping is not running.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_troubles{service="ingest"}', values: 1x4 0x4 1x20}
      - {series: 'herdmark_troubles{service="api"}', values: 0x30}
    alert_rule_test:
      - {alertname: ServiceFailing, eval_time: 15m}
      - alertname: ServiceFailing
        eval_time: 21m
        exp_alerts:
          - exp_labels: {severity: page, service: ingest}
            exp_annotations: {summary: ingest cannot reach a server.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_lag_seconds{topic="frames.a"}', values: 0+60x30}
      - {series: 'herdmark_lag_seconds{topic="backlog.a"}', values: 5000x30}
    alert_rule_test:
      - {alertname: LiveLag, eval_time: 10m}
      - alertname: LiveLag
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: page, topic: frames.a}
            exp_annotations: {summary: frames.a is minutes behind.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_lag_seconds{topic="backlog.a"}', values: 0+60x40}
      - {series: 'herdmark_retention_seconds', values: 4000x40}
    alert_rule_test:
      - {alertname: LagNearsRetention, eval_time: 25m}
      - alertname: LagNearsRetention
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: page, topic: backlog.a}
            exp_annotations: {summary: backlog.a will begin to lose frames.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_messages_expired_total{farm="a"}', values: 0x10 7x10}
      - {series: 'herdmark_messages_expired_total{farm="b"}', values: 3x20}
    alert_rule_test:
      - {alertname: FramesExpired, eval_time: 9m}
      - alertname: FramesExpired
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, farm: a}
            exp_annotations: {summary: Frames of a expired unread.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_dead_letters_total{farm="a"}', values: 0x10 1x10}
    alert_rule_test:
      - {alertname: DeadLetters, eval_time: 9m}
      - alertname: DeadLetters
        eval_time: 15m
        exp_alerts:
          - exp_labels: {severity: ticket, farm: a}
            exp_annotations: {summary: Messages of a could not be processed.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_last_frame_age_seconds{farm="a", camera="pen"}', values: 0+60x60}
      - {series: 'herdmark_last_frame_age_seconds{farm="a", camera="taken down"}', values: 700000x60}
    alert_rule_test:
      - {alertname: CameraSilent, eval_time: 30m}
      - alertname: CameraSilent
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: ticket, farm: a, camera: pen}
            exp_annotations: {summary: pen of a sends nothing.}
  - interval: 4m
    input_series:
      - {series: 'herdmark_camera_learning{farm="a", camera="pen"}', values: 1x400}
      - {series: 'herdmark_last_frame_age_seconds{farm="a", camera="pen"}', values: 2x400}
      - {series: 'herdmark_camera_learning{farm="a", camera="off"}', values: 1x400}
    alert_rule_test:
      - {alertname: CameraStillLearning, eval_time: 23h}
      - alertname: CameraStillLearning
        eval_time: 25h
        exp_alerts:
          - exp_labels: {severity: ticket, farm: a, camera: pen}
            exp_annotations: {summary: pen of a has no student.}
  - interval: 4m
    input_series:
      - {series: 'herdmark_unknown_drift{farm="a", camera="pen"}', values: 0.2x120}
      - {series: 'herdmark_unknown_drift{farm="b", camera="pen"}', values: 0.1x120}
    alert_rule_test:
      - {alertname: UnknownsRising, eval_time: 5h}
      - alertname: UnknownsRising
        eval_time: 7h
        exp_alerts:
          - exp_labels: {severity: ticket, farm: a, camera: pen}
            exp_annotations: {summary: pen of a names fewer animals than it did.}
  - interval: 1m
    input_series:
      - {series: 'herdmark_monthly_failed{farm="a"}', values: 0x10 1x90}
    alert_rule_test:
      - {alertname: MonthlyJobFailed, eval_time: 30m}
      - alertname: MonthlyJobFailed
        eval_time: 80m
        exp_alerts:
          - exp_labels: {severity: ticket, farm: a}
            exp_annotations: {summary: The monthly job failed for a.}
