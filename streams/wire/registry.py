"""Schema Registry, through confluent-kafka's client. It needs the `registry` extra."""

import time
from typing import NoReturn

from evenmatch.schemas.errors import RecordError, SettingsError
from evenmatch.schemas.kafka_settings import RegistrySettings, reveal
from evenmatch.schemas.wire_schemas import OwnSchema, WriterSchema, own_schemas
from evenmatch.streams.wire.schema_topic import SchemaUnavailableError

CLIENT_DEFAULTS = {"timeout": 5, "max.retries": 1, "retries.wait.ms": 200}
SUBJECT_NOT_FOUND = 40401
SCHEMA_NOT_FOUND = 40403
MAX_SCHEMA_ID = 2**31 - 1
# An id that is unknown now may be given out soon, so a refusal is remembered only briefly.
REFUSAL_SEC = 1.0
MAX_REFUSALS = 10_000
# A follower says "not found" of a new schema, and Karapace of one that we may not read. So that
# answer is doubted for a while, for each id. Junk gets it too, so only a few ids in an interval may
# hold readers up.
DOUBT_SEC = 30.0
DOUBT_INTERVAL_SEC = 300.0
MAX_DOUBTS = 4
# Ids are given out in order, so higher ones are nearly always junk. Together they count as one.
HIGHEST_LIKELY_ID = 10_000_000


class Registry:
    def __init__(self, settings: RegistrySettings, doubts: bool = True) -> None:
        try:
            from confluent_kafka.schema_registry import SchemaRegistryClient
        except ImportError:
            raise SettingsError(
                "[kafka.registry] needs the `registry` extra: in evenmatch's folder, "
                "run `pip install '.[registry]'`"
            ) from None
        config = {**CLIENT_DEFAULTS, **reveal(settings.properties), "url": settings.url}
        try:
            self._client = SchemaRegistryClient(config)
        except (ValueError, TypeError, OSError) as error:
            raise SettingsError(f"[kafka.registry.properties]: {error}") from None
        self._settings = settings
        self._doubts = doubts
        self._doubted_at: dict[int, float] = {}
        self._ids: dict[str, int] = {}
        self._schemas: dict[int, WriterSchema] = {}
        self._refusals: dict[int, tuple[float, str]] = {}

    def id_of(self, subject: str, schema: OwnSchema) -> int:
        """The id of our schema under the subject, registered first if that is allowed."""
        if subject not in self._ids:
            self._ids[subject] = self._ask_id(subject, schema)
        return self._ids[subject]

    def find(self, schema_id: int) -> WriterSchema:
        """Raises RecordError only when the registry keeps saying that the id is no Avro schema."""
        if schema := self._schemas.get(schema_id):
            return schema
        until, cause = self._refusals.get(schema_id, (0.0, ""))
        if time.monotonic() < until:
            raise RecordError(cause)
        try:
            found = self._ask_schema(schema_id)
        except RecordError as error:
            if len(self._refusals) >= MAX_REFUSALS:
                self._refusals.clear()
            self._refusals[schema_id] = time.monotonic() + REFUSAL_SEC, str(error)
            raise
        self._doubted_at.pop(min(schema_id, HIGHEST_LIKELY_ID), None)
        ours = own_schemas().get(found.type)
        self._schemas[schema_id] = ours if ours and ours.fingerprint == found.fingerprint else found
        return self._schemas[schema_id]

    def _ask_id(self, subject: str, schema: OwnSchema) -> int:
        from confluent_kafka.schema_registry import Schema

        asked = Schema(schema.text, "AVRO")
        try:
            if self._settings.auto_register:
                found = self._client.register_schema_full_response(subject, asked)
            else:
                found = self._client.lookup_schema(subject, asked)
        except Exception as error:
            if getattr(error, "error_code", None) in (SUBJECT_NOT_FOUND, SCHEMA_NOT_FOUND):
                raise SchemaUnavailableError(
                    f"subject {subject} does not hold {schema.type}.avsc, and auto_register is off"
                ) from None
            self._fail(f"give an id for subject {subject}", error)
        if not isinstance(found.schema_id, int) or not 0 <= found.schema_id <= MAX_SCHEMA_ID:
            self._fail(f"give an id for subject {subject}", "its answer holds no id")
        return found.schema_id

    def _ask_schema(self, schema_id: int) -> WriterSchema:
        unknown = RecordError(f"the registry has no schema with id {schema_id}")
        if schema_id > MAX_SCHEMA_ID:
            raise unknown
        try:
            found = self._client.get_schema(schema_id)
        except Exception as error:
            # A bare 404 may come from a proxy or a wrong path, and says nothing of the record.
            is_unknown = getattr(error, "error_code", None) == SCHEMA_NOT_FOUND
            if is_unknown and self._believes(schema_id):
                raise unknown from None
            self._fail(f"give schema {schema_id}", error)
        if not found.schema_str:
            self._fail(f"give schema {schema_id}", "its answer holds no schema")
        if found.schema_type not in (None, "AVRO"):
            raise RecordError(f"schema {schema_id} is {found.schema_type!s:.20}, not Avro")
        return WriterSchema(found.schema_str)

    def _believes(self, unknown_id: int) -> bool:
        now = time.monotonic()
        doubted = {i: at for i, at in self._doubted_at.items() if now - at <= DOUBT_INTERVAL_SEC}
        counted_as = min(unknown_id, HIGHEST_LIKELY_ID)
        if self._doubts and len(doubted) < MAX_DOUBTS:
            doubted.setdefault(counted_as, now)
        self._doubted_at = doubted
        return counted_as not in doubted or now - doubted[counted_as] >= DOUBT_SEC

    def _fail(self, task: str, cause: object) -> NoReturn:
        """For any failure of the client, its HTTP library or TLS: none is the record's fault."""
        # The client remembers even an answer that made no sense.
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        raise SchemaUnavailableError(
            f"the registry at {self._settings.url} did not {task}: {cause!s:.300}"
        ) from None
