"""How a gateway tells `erase` that its database has forgotten a player.

The gateway keeps its place in `erasures` in its database, which `erase` cannot see. So it also
commits that offset for a group of its own name, where nothing reads it but `erase`.
"""

import logging
from contextlib import closing

from confluent_kafka import Consumer, KafkaException, TopicPartition

from evenmatch.schemas.errors import EvenmatchError
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.streams.cluster.connection import consumer_config, new_client
from evenmatch.streams.cluster.deadlines import with_deadlines
from evenmatch.streams.cluster.topics import Topics

log = logging.getLogger("evenmatch.gateway")

GATEWAY_GROUP = "gateway"


def confirm_erasures(kafka: KafkaSettings, next_offset: int) -> bool:
    """Every erasure before this offset is done. False if Kafka did not take the receipt.

    Kafka drops a receipt after `offsets.retention.minutes`, so repeat it now and then.
    """
    receipt = TopicPartition(Topics(kafka).erasures, 0, next_offset)
    try:
        config = consumer_config(kafka, group_id=kafka.prefix + GATEWAY_GROUP)
        with closing(with_deadlines(new_client(Consumer, config))) as consumer:
            consumer.commit(offsets=[receipt], asynchronous=False)
    except (KafkaException, EvenmatchError) as error:
        log.warning("`erase` will not see what this gateway erased", extra={"cause": str(error)})
        return False
    return True
