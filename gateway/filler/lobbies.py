"""Lobbies, results as they were sent, and outcomes, into the tables."""

from evenmatch.gateway.database.connection import Connection
from evenmatch.gateway.database.rows import AS_FORMED, to_json
from evenmatch.gateway.filler.mentions import Mentions, Where
from evenmatch.schemas.records import Assignment, Backfill, Lobby, Outcome, Result, Status


class LobbyWriter:
    def __init__(self, db: Connection, mentions: Mentions) -> None:
        self._mentions = mentions
        [(self._last_lobby, self._last_outcome)] = db.all(
            "SELECT last_lobby, last_outcome FROM progress"
        )
        self._seatings: dict[tuple[str, int], tuple[object, ...]] = {}
        self._assigned: dict[str, Status] = {}
        self._results: list[tuple[object, ...]] = []
        self._outcomes: list[tuple[object, ...]] = []

    def seated(self, seating: Lobby | Backfill) -> None:
        if isinstance(seating, Backfill):
            revision, event_id = seating.revision, None
        else:
            # Its time in microseconds, or just after, so that a rebuild numbers it much the same.
            self._last_lobby = max(self._last_lobby + 1, int(seating.at * 1e6))
            revision, event_id = AS_FORMED, self._last_lobby
        row = seating.pool, seating.queue, seating.at, to_json(seating), event_id, seating.region
        self._seatings[seating.lobby_id, revision] = row
        where = Where(lobby_id=seating.lobby_id)
        waits = {player: each.waited_sec for each in seating.details for player in each.players}
        for player in (player for team in seating.teams for player in team.players):
            self._mentions.add([player], seating.at - waits.get(player, 0.0), where, is_theirs=True)

    def assigned(self, lobby_id: str, status: Status) -> None:
        if status.at >= self._assigned.get(lobby_id, status).at:
            self._assigned[lobby_id] = status

    def reported(self, result: Result, offset: int, at: float) -> None:
        self._results.append(
            (result.match_id, result.ladder, result.lobby_id, at, offset, to_json(result))
        )
        players = set(result.left)
        for team in result.teams:
            players.update(team.players, team.stats, team.roles, team.joined, *team.parties)
        self._mentions.add(players, at, Where(match_id=result.match_id), is_theirs=False)

    def decided(self, outcome: Outcome) -> None:
        self._last_outcome += 1
        names = outcome.of, outcome.id, outcome.lobby_id, outcome.match_id
        self._outcomes.append((self._last_outcome, *names, outcome.at, to_json(outcome)))
        sent_at, where = outcome.sent_at or outcome.at, Where(lobby_id=outcome.lobby_id)
        named = set(outcome.players).union(outcome.cools_until, *outcome.teams or ())
        self._mentions.add(named, sent_at, where, is_theirs=False)
        if outcome.note:
            self._mentions.add_remark(outcome.note, sent_at, where)

    def write(self, db: Connection) -> None:
        db.insert(
            "seatings",
            [(*key, *row) for key, row in self._seatings.items()],
            "ON CONFLICT (lobby_id, revision) DO UPDATE SET at = excluded.at, body = excluded.body",
        )
        db.insert(
            "lobby_news",
            [
                (key, "assignment", it.at, to_json(Assignment(key, it.connection or "", it.pool)))
                for key, it in self._assigned.items()
            ],
            "ON CONFLICT (lobby_id, type) DO UPDATE SET at = excluded.at, body = excluded.body "
            "WHERE excluded.at >= lobby_news.at",
        )
        db.insert("results", self._results)
        db.insert("outcomes", self._outcomes)
        if self._seatings or self._outcomes:
            counts = self._last_lobby, self._last_outcome
            db.run("UPDATE progress SET last_lobby = ?, last_outcome = ?", *counts)
