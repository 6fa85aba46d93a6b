"""The `[kafka]` settings: where the cluster is, and how topics are named and written."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from evenmatch.schemas.errors import SettingsError

SECRET_NAME = re.compile(r"password|passphrase|secret|token$|user\.info|key\.pem|\.config$")

# librdkafka properties that the guarantee rests on, with the values that restate ours.
FIXED_PROPERTIES = {
    "acks": ("all", "-1"),
    "request.required.acks": ("all", "-1"),
    "enable.idempotence": ("true",),
    "isolation.level": ("read_committed",),
    "enable.auto.commit": ("false",),
    "auto.commit.enable": ("false",),
    "partitioner": ("murmur2_random",),
    "allow.auto.create.topics": ("false",),
    "auto.offset.reset": (),
    "enable.auto.offset.store": (),
    "enable.partition.eof": (),
    "group.id": (),
    "group.instance.id": (),
    "group.protocol": (),
    "partition.assignment.strategy": (),
    "transactional.id": (),
}


@dataclass(frozen=True, repr=False)
class Secret:
    """A property that never prints: given in place, or read when a connection needs it."""

    source: str
    kind: Literal["value", "env", "file"] = "value"

    def __repr__(self) -> str:
        return "<secret>"

    def reveal(self, name: str) -> str:
        try:
            if self.kind == "file":
                return Path(self.source).read_text(encoding="utf-8-sig").rstrip("\r\n")
            return os.environ[self.source] if self.kind == "env" else self.source
        except KeyError:
            raise SettingsError(f"`{name}` comes from ${self.source}, which is not set") from None
        except (OSError, UnicodeError):
            raise SettingsError(
                f"`{name}` comes from {self.source}, which cannot be read"
            ) from None


def reveal(properties: Mapping[str, Any]) -> dict[str, Any]:
    return {k: v.reveal(k) if isinstance(v, Secret) else v for k, v in properties.items()}


def as_secret(name: str, value: Any) -> Secret:
    match list(_flatten({"secret": value})) if isinstance(value, str | dict | Secret) else None:
        case [("secret", secret)]:
            return secret  # type: ignore[no-any-return]
    raise SettingsError(f"`{name}` must be text, {{ env = NAME }} or {{ file = PATH }}")


def _flatten(table: Mapping[str, Any], above: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `sasl.password` as nested tables; either spelling is one name."""
    for key, value in table.items():
        name = above + key
        match value:
            case {"env": str(variable)} if len(value) == 1:
                yield name, Secret(variable, "env")
            case {"file": str(path)} if len(value) == 1:
                yield name, Secret(path, "file")
            case dict():
                yield from _flatten(value, name + ".")
            case Secret():
                yield name, value
            case str() | int() | float():
                yield name, Secret(str(value)) if SECRET_NAME.search(name) else value
            case _:
                raise SettingsError(
                    f"`{name}` must be a plain value, {{ env = NAME }} or {{ file = PATH }}"
                )


class RegistrySettings(Struct, frozen=True, forbid_unknown_fields=True):
    url: str
    auto_register: bool = True
    # For confluent-kafka's SchemaRegistryClient, under its names.
    properties: dict[str, Any] = {}

    def __post_init__(self) -> None:
        force_setattr(self, "properties", dict(_flatten(self.properties)))
        if "@" in self.url:
            raise SettingsError("put the registry's login in `basic.auth.user.info`, not in `url`")
        if urlsplit(self.url).scheme not in ("http", "https"):
            raise SettingsError("the registry's `url` must start with https:// or http://")


class KafkaSettings(Struct, frozen=True, forbid_unknown_fields=True):
    brokers: str = "127.0.0.1:9092"
    prefix: str = "evenmatch."
    partitions: Annotated[int, Meta(ge=1, le=10_000)] = 12
    # For topics that evenmatch creates. None is 3, or the default of a smaller cluster.
    replication_factor: Annotated[int, Meta(ge=1, le=100)] | None = None
    format: Literal["avro", "json"] = "avro"
    registry: RegistrySettings | None = None
    # For every librdkafka client, under its names.
    properties: dict[str, Any] = {}
    # The operator's `module:function` that gives OAUTHBEARER tokens.
    token_provider: str | None = None

    def __post_init__(self) -> None:
        force_setattr(self, "properties", dict(_flatten(self.properties)))
        if self.token_provider and not re.fullmatch(r"[\w.]+:[\w.]+", self.token_provider):
            raise SettingsError("`token_provider` must be MODULE:FUNCTION")
        if not re.fullmatch(r"[A-Za-z0-9._-]{0,200}", self.prefix):
            raise SettingsError("`prefix` may hold up to 200 ASCII letters, digits, `.`, `_`, `-`")
        if not self.brokers.strip(", ") or "@" in self.brokers:
            raise SettingsError("`brokers` must be HOST:PORT, or several with commas between")
        for name, value in self.properties.items():
            if name in ("bootstrap.servers", "metadata.broker.list"):
                raise SettingsError(f"give the address as `brokers`, not as `{name}`")
            # librdkafka also takes a topic's properties with `topic.` before them.
            allowed = FIXED_PROPERTIES.get(name.removeprefix("topic."))
            if allowed is not None and str(value).lower() not in allowed:
                raise SettingsError(
                    f"`{name}` cannot be changed: processing each record exactly once rests on it"
                )
