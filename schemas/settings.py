"""The settings file: one TOML document in which every key is optional."""

from pathlib import Path

from msgspec import Struct

from evenmatch.schemas.allocator_settings import AllocatorSettings
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.gateway_settings import GatewaySettings
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.ladder_settings import LadderSettings, ladders_in_use
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.queue_settings import QueueSettings
from evenmatch.schemas.records import DEFAULT
from evenmatch.schemas.settings_file import parse_toml, read_settings_text
from evenmatch.schemas.settings_keys import convert_settings
from evenmatch.schemas.text import printable


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    queues: dict[str, QueueSettings] = {}
    ladders: dict[str, LadderSettings] = {}
    form: FormSettings = FormSettings()
    limits: Limits = Limits()
    kafka: KafkaSettings = KafkaSettings()
    allocator: AllocatorSettings | None = None
    gateway: GatewaySettings = GatewaySettings()

    def __post_init__(self) -> None:
        self.queues.setdefault(DEFAULT, QueueSettings())
        for name, queue in self.queues.items():
            queue.check(name, self.limits)
        rated_by = {name: ladder for name, q in self.queues.items() if (ladder := q.rated_by)}
        self.ladders.update(ladders_in_use(self.ladders, rated_by))

    @classmethod
    def from_toml(cls, text: str) -> "Settings":
        """Raises SettingsError, which names the line or the full key."""
        return convert_settings(parse_toml(text), cls)

    @classmethod
    def load(cls, path: str | Path) -> "Settings":
        try:
            return cls.from_toml(read_settings_text(path))
        except SettingsError as error:
            raise SettingsError(printable(f"{path}: {error}")) from None
