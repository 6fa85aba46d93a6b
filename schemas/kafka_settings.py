"""The `[kafka]` settings: where the cluster is, and how topics are named and written."""

from msgspec import Struct

from evenmatch.schemas.records import Size


class KafkaSettings(Struct, frozen=True, forbid_unknown_fields=True):
    brokers: str = "127.0.0.1:9092"
    prefix: str = "evenmatch."
    partitions: Size = 12
