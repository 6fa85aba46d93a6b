"""The settings file: one TOML document in which every key is optional."""

from pathlib import Path

from msgspec import Struct

from evenmatch.schemas.allocator_settings import AllocatorSettings
from evenmatch.schemas.errors import SettingsError
from evenmatch.schemas.form_settings import FormSettings
from evenmatch.schemas.gateway_settings import GatewaySettings
from evenmatch.schemas.kafka_settings import KafkaSettings
from evenmatch.schemas.ladder_settings import UNCONFIGURED, LadderSettings
from evenmatch.schemas.limits import Limits
from evenmatch.schemas.misspellings import meant_name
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
        self.ladders.setdefault(DEFAULT, UNCONFIGURED)
        unused = sorted(self.ladders.keys() - {DEFAULT, *(q.ladder for q in self.queues.values())})
        for name, queue in self.queues.items():
            queue.check(name, self.limits)
            if queue.ladder and queue.ladder not in self.ladders:
                _refuse_a_misspelt_ladder(name, queue.ladder, unused)
                self.ladders[queue.ladder] = LadderSettings()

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


def _refuse_a_misspelt_ladder(queue: str, ladder: str, unused: list[str]) -> None:
    """It would be rated by the default model, and a stored ladder's model cannot change."""
    if near := meant_name(ladder, unused, likeness=0.85):
        raise SettingsError(
            printable(
                f"queues.{queue}.ladder is {ladder!r}, but the table is [ladders.{near}]; "
                f"mend the spelling, or add [ladders.{ladder}] if they are two ladders"
            )
        )
