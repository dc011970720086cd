from collections import Counter, defaultdict
from typing import Any

from kafka.coordinator.assignors.roundrobin import ConsumerProtocolAssignment, RoundRobinPartitionAssignor


class EvenAssignor(RoundRobinPartitionAssignor):  # type: ignore[misc]
    """kafka-python's own fails when members follow different topics, as just after a farm is added."""

    @classmethod
    def assign(cls, cluster: Any, members: list[Any]) -> dict[str, Any]:
        follows = {member.member_id: set(member.metadata.topics) for member in members}
        given = {member: defaultdict[str, list[int]](list) for member in follows}
        load = Counter[str]()
        for topic in sorted(set().union(*follows.values())):
            willing = sorted(member for member, topics in follows.items() if topic in topics)
            for partition in sorted(cluster.partitions_for_topic(topic) or ()):
                member = min(willing, key=load.__getitem__)
                given[member][topic].append(partition)
                load[member] += 1
        return {
            m: ConsumerProtocolAssignment(cls.version, sorted(own.items()), b"") for m, own in given.items()
        }
