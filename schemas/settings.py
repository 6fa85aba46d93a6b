"""The settings file: one TOML document in which every key is optional."""

import tomllib
from pathlib import Path

import msgspec
from msgspec import Struct

from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.ladder_settings import LadderSettings
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import DEFAULT


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    queues: dict[str, QueueSettings] = {}
    ladders: dict[str, LadderSettings] = {}
    form: FormSettings = FormSettings()
    limits: Limits = Limits()
    kafka: KafkaSettings = KafkaSettings()

    def __post_init__(self) -> None:
        self.queues.setdefault(DEFAULT, QueueSettings())
        self.ladders.setdefault(DEFAULT, LadderSettings())
        for name, queue in self.queues.items():
            queue.check(name, self.limits)
            if queue.ladder:
                self.ladders.setdefault(queue.ladder, LadderSettings())

    @classmethod
    def from_toml(cls, text: str) -> "Settings":
        try:
            return msgspec.convert(tomllib.loads(text), cls)
        except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
            raise SettingsError(str(error)) from None

    @classmethod
    def load(cls, path: str | Path) -> "Settings":
        return cls.from_toml(Path(path).read_text(encoding="utf-8-sig"))
