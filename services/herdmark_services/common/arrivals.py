from herdmark.frames.frame import Moment
from herdmark.pipeline import live
from herdmark_services.common.messages import Frame


def arrival_of(frame: Frame, lane: str) -> live.Arrival:
    moment = Moment(frame.sequence, frame.offset_s, frame.duration_s)
    return live.Arrival(
        frame.camera, frame.stream, frame.settings, frame.source, frame.started_at, lane, moment, frame.last
    )
