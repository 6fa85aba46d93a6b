"""confluent-kafka's clients on top of the model, for the real loop to use.

Each calls `process.reach(point)` wherever a fault can strike.
"""

from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from types import SimpleNamespace

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from evenmatch.streams.loop.cluster import TopicFacts
from evenmatch.streams.wire.stamps import StampRules
from tests.faults.model import Transaction

_member_numbers = count(1)


def failure(code, **kind):
    return KafkaException(KafkaError(code, **kind))


class ModelCluster:
    def __init__(self, kafka, process):
        self.kafka, self.process = kafka, process

    def now(self):
        return self.kafka.now

    def monotonic(self):
        return self.kafka.elapsed

    def sleep(self, seconds):
        """Only the simulation moves the clock."""

    def consumer(self, config):
        assert config["isolation.level"] == "read_committed"
        kind = ModelMember if "session.timeout.ms" in config else ModelReader
        return kind(self.kafka, self.process, config)

    def producer(self, config):
        if "transactional.id" not in config:
            return ModelPlainProducer(self.kafka)
        return ModelProducer(self.kafka, self.process, config)

    def ask_description(self, topic):
        answer = Future()
        try:
            answer.set_result(SimpleNamespace(topic_id=self.describe(topic).id))
        except KafkaException as error:
            answer.set_exception(error)
        return answer

    def describe(self, topic):
        if topic.endswith("settings") and not self.kafka.logs[topic, 0].end:
            raise failure(KafkaError.UNKNOWN_TOPIC_OR_PART)
        return TopicFacts(self.kafka.topic_id, self.kafka.partitions)

    def record_limit(self, topics):
        return self.kafka.record_limit

    def stamp_rules(self, topic):
        return StampRules()

    def is_spare(self, group, member_id, topic):
        return True

    def offsets(self, topic, partitions, bound):
        self.process.reach("look up offsets")
        which = {"first": "start", "stable": "stable", "written": "end"}[bound]
        return {number: getattr(self.kafka.logs[topic, number], which) for number in partitions}

    def side_by_side(self, call, numbers):
        for number in numbers:
            call(number)

    def while_waiting(self, wait, work):
        try:
            work()
        except BaseException:  # A kill does not stop a commit that is on its way.
            with suppress(KafkaException):
                wait()
            raise
        self.process.world.overlaps += bool(self.process.loop._waiting.steps)
        wait()


class ModelReader:
    def __init__(self, kafka, process, config):
        self.kafka, self.process = kafka, process
        self.positions, self.ends, self.fetched = {}, {}, []

    def incremental_assign(self, partitions):
        for each in partitions:
            log = self.kafka.logs[each.topic, each.partition]
            self.positions[each.topic, each.partition] = (
                each.offset if each.offset >= 0 else log.start
            )
            self.ends[each.topic, each.partition] = None

    def incremental_unassign(self, partitions):
        for each in partitions:
            del self.positions[each.topic, each.partition]

    def poll(self, timeout):
        self.fetched = [message for where in self.positions for message in self._fetch(*where)]
        if not self.fetched:
            return None
        first = self.fetched.pop(0)
        self.process.reach("restore" if first.topic().endswith("changelog") else "read")
        return first

    def consume(self, limit, timeout):
        return self.fetched

    def committed(self, partitions, timeout):
        self.process.reach("look up offsets")
        asked = [(each.topic, each.partition) for each in partitions]
        if any(where in t.offsets for t in self.kafka.transactions.values() for where in asked):
            raise failure(KafkaError._TIMED_OUT)
        return [self.kafka.offsets.get(where, TopicPartition(*where)) for where in asked]

    def get_watermark_offsets(self, where, cached):
        return 0, self.kafka.logs[where.topic, where.partition].end

    def close(self):
        self.positions.clear()

    def _fetch(self, topic, number):
        log, at = self.kafka.logs[topic, number], self.positions[topic, number]
        if not log.start <= at <= log.end:
            yield Message(topic, number, at, error=KafkaError(KafkaError._AUTO_OFFSET_RESET))
        elif at < log.stable:
            until = min(log.stable, at + self.process.fetch_size(topic))
            self.positions[topic, number] = until
            for record in map(log.records.get, range(at, until)):
                if record is not None and record.committed:
                    fields = (record.key, record.value, record.headers)
                    yield Message(
                        topic, number, record.offset, *fields, timestamp=(1, record.timestamp_ms)
                    )
        elif self.ends[topic, number] != at:
            self.ends[topic, number] = at
            yield Message(topic, number, at, error=KafkaError(KafkaError._PARTITION_EOF))


class ModelMember:
    def __init__(self, kafka, process, config):
        self.kafka, self.process = kafka, process
        self.group = kafka.groups[config["group.id"]]
        self.session_sec = config["session.timeout.ms"] / 1000
        self.owned, self.target, self.id = set(), set(), ""

    def subscribe(self, topics, **callbacks):
        (self.topic,), self.callbacks = topics, callbacks

    def poll(self, timeout):
        if self not in self.group.members:
            if self.id:
                self._call("on_lost", self.owned)
            self.owned, self.target, self.id = set(), set(), f"member-{next(_member_numbers)}"
            self.group.members.append(self)
            self.group.rebalance()
            self._call("on_assign", ())
        if leaving := self.owned - self.target:
            self._call("on_revoke", leaving)
            self.owned -= leaving
            self.group.generation += 1
        held = {number for member in self.group.members for number in member.owned}
        if free := self.target - held:
            self.owned |= free
            self._call("on_assign", free)

    def consumer_group_metadata(self):
        return self.group, self.group.generation, self.memberid()

    def memberid(self):
        return self.id if self in self.group.members else ""

    def close(self):
        self.group.leave(self)

    def incremental_assign(self, partitions):
        """The member reads nothing."""

    pause = incremental_assign

    def _call(self, name, numbers):
        self.callbacks[name](self, [TopicPartition(self.topic, n) for n in sorted(numbers)])


class ModelPlainProducer:
    """It writes outside any transaction."""

    def __init__(self, kafka):
        self.kafka, self.reports = kafka, []

    def produce(self, topic, value, key, partition, on_delivery):
        self.kafka.append(topic, partition, key.encode(), value)
        self.reports.append((on_delivery, Message(topic, partition, 0, key.encode(), value)))

    def poll(self, timeout):
        reports, self.reports = self.reports, []
        for on_delivery, message in reports:
            on_delivery(None, message)

    def purge(self):
        self.reports = []


class ModelProducer:
    def __init__(self, kafka, process, config):
        self.kafka, self.process = kafka, process
        self.name = config["transactional.id"]
        self.timeout_sec = config["transaction.timeout.ms"] / 1000
        self.max_bytes = config["message.max.bytes"]
        self.epoch = self.transaction = None

    def init_transactions(self, timeout):
        self.process.reach("fence")
        self.kafka.settle(self.name)
        self.epoch = self.kafka.epochs[self.name] = self.kafka.epochs[self.name] + 1

    def begin_transaction(self):
        self.process.reach("begin")
        self._require_epoch()
        self.kafka.settle(self.name)
        self.transaction = Transaction(self.kafka.elapsed + self.timeout_sec)
        self.kafka.transactions[self.name] = self.transaction

    def produce(self, topic, value, key, partition=-1, timestamp=0, headers=None):
        key = key.encode() if isinstance(key, str) else key
        self.process.reach("write changelog" if topic.endswith("changelog") else "write output")
        self._require_epoch()
        size = sum(len(part or b"") for header in headers or () for part in header)
        if size + len(key or b"") + len(value or b"") > min(
            self.max_bytes, self.kafka.record_limit
        ):
            raise failure(KafkaError.MSG_SIZE_TOO_LARGE)
        self.kafka.append(topic, partition, key, value, headers, timestamp, self.transaction)

    def send_offsets_to_transaction(self, offsets, metadata, timeout):
        self.process.reach("send offsets")
        self._require_epoch()
        group, generation, member_id = metadata
        current = generation == group.generation and any(m.id == member_id for m in group.members)
        # As lenient as a broker may be: no offsets, or no member id, means no check.
        if offsets and member_id and not current:
            raise failure(KafkaError.ILLEGAL_GENERATION, txn_requires_abort=True)
        self.transaction.offsets |= {(each.topic, each.partition): each for each in offsets}

    def commit_transaction(self, timeout):
        if self.transaction.state != "committed":
            self.process.reach("commit")
            self._require_epoch()
            self.transaction.state = "committed"
            self.transaction.expires = self.kafka.elapsed + 10
            if self.process.marks_offsets_first():
                self.kafka.settle(self.name, logs=False)
            self.process.reach("committed")
        if self.kafka.transactions.get(self.name) is self.transaction:
            self.kafka.settle(self.name)

    def abort_transaction(self, timeout):
        self.process.reach("abort")
        self._require_epoch()
        self.kafka.settle(self.name)

    def poll(self, timeout=0, blocking=False):
        """Nothing is queued."""

    purge = close = poll

    def _require_epoch(self):
        if self.epoch != self.kafka.epochs[self.name]:
            raise failure(KafkaError._FENCED, fatal=True)
