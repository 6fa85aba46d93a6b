"""The tables. Each file in versions/ is one version, and never changes once it is released."""

from importlib.resources import files

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.filler import from_version_1, from_version_2
from evenmatch.schemas.errors import StateError


def scripts() -> list[str]:
    folder = files("evenmatch.gateway.database") / "versions"
    return [each.read_text() for each in sorted(folder.iterdir(), key=lambda each: each.name)]


def migrate(db: Connection) -> None:
    """Bring the tables to this release's version, wholly or not at all."""
    known = scripts()
    with db.transaction(writes=True):
        db.lock_for_migration()
        db.run("CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)")
        applied = db.value("SELECT max(version) FROM migrations") or 0
        if applied > len(known):
            raise StateError(
                f"the database is at version {applied}, and this release knows {len(known)}: "
                "run a later release, or give an empty database to be filled from the topics"
            )
        for version, script in enumerate(known[applied:], applied + 1):
            for statement in filter(str.strip, script.format(text=db.text_type).split(";\n")):
                db.run(statement)
            db.run("INSERT INTO migrations VALUES (?)", version)
        if applied == 1:
            from_version_1.move_rows(db)
        if applied in (1, 2):
            from_version_2.find_regions(db)


def claim(db: Connection, topic: str, topic_id: str) -> None:
    """Stored offsets mean nothing in other topics, even of the same names."""
    with db.transaction(writes=True):
        db.lock_for_migration()
        if (known := db.one("SELECT topic, topic_id FROM topics")) is None:
            db.run("INSERT INTO topics VALUES (?, ?)", topic, topic_id)
        elif known != (topic, topic_id):
            raise StateError(
                f"the database was filled from {known[0]} with the id {known[1]}, and this is "
                f"{topic} with the id {topic_id}: give an empty database, to be filled anew"
            )
