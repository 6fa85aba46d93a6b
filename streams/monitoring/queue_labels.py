"""Which queues get a label of their own in the metrics.

A ticket may name any queue at all, and each new label is a set of series that Prometheus keeps. So
only queues in the settings get one, and only so many in the life of a process.
"""

from collections.abc import Iterable

MAX_LABELLED_QUEUES = 100
OTHER_QUEUES = "(other)"


class QueueLabels:
    def __init__(self) -> None:
        self.labelled: set[str] = set()

    def admit(self, queues: Iterable[str]) -> list[str]:
        """Labels these queues while there is room, and returns the new ones.

        It goes by name, so that processes with the same settings choose the same queues.
        """
        room = MAX_LABELLED_QUEUES - len(self.labelled)
        admitted = sorted(set(queues) - self.labelled)[:room]
        self.labelled.update(admitted)
        return admitted

    def of(self, queue: str) -> str:
        return queue if queue in self.labelled else OTHER_QUEUES
