from prometheus_client import Counter, Gauge, Histogram

FRAMES = Counter(
    "herdmark_frames",
    "Frames by outcome: picture, doubtful, unchanged, skipped, deferred or duplicate",
    ["farm", "camera", "lane", "outcome"],
)
SIGHTINGS = Counter("herdmark_sightings", "Sightings, as named when stored", ["farm", "camera", "named"])
TEACHER = Counter("herdmark_teacher_seconds", "For which the teacher had a picture of the farm", ["farm"])
DEAD_LETTERS = Counter("herdmark_dead_letters", "Messages that could not be processed", ["farm"])
EXPIRED = Counter("herdmark_messages_expired", "Deleted by Kafka before they were read", ["farm"])
LAG = Gauge("herdmark_lag_messages", "Not yet stored", ["topic", "partition"])
LAG_S = Gauge(
    "herdmark_lag_seconds", "How long the oldest unstored message has waited", ["topic", "partition"]
)
RETENTION = Gauge("herdmark_retention_seconds", "The lag past which frames expire")
WINDOW = Gauge("herdmark_pictures_at_once", "How many pictures the models may be given")
STAGE = Histogram("herdmark_stage_seconds", "A picture's time in each stage, waiting included", ["stage"])
