"""Seeded, simulated input for fault runs: valid and invalid, repeated, and keyed by any client.

Each record carries two headers for the checker: `sent`, a unique number, and, if it is invalid
on purpose, `expect`. Players come in crowds that share a queue, and some of them queue again.
"""

import json
import random
import zlib
from typing import NamedTuple

from aiokafka.partitioner import murmur2

from evenmatch.schemas.parsing import parse_record
from evenmatch.streams.wire.codec import Codec
from tests.faults import planted
from tests.faults.ladders import LADDERS

QUEUE_SHARES = {
    "default": 3, "squads": 2, "checked": 2, "bots": 3, "hunt": 1, "ranked": 2, "event": 1,
}  # fmt: skip
# A ticket for `default` has `ranges` that suit no other queue.
TICKED_TOGETHER = sorted(QUEUE_SHARES.keys() - {"default"})
CROWD_TICKETS = 5
ROLES = "tank", "dps"
LEAGUE_PLAYERS = 10  # at a time: so few that each has a long career
STUDIO = "the studio"  # begins its own aborts and assignments, unlike the allocator's
NEVER_POSTED = "cancel", "ready", "season", "rating"
STRANGER = "never-seated"
PATIENCE_SEC = 8
GARBAGE = (
    None,
    b"",
    b"\xff\xfenot a record",
    b"\xc3\x01short",
    b'{"type": "lobby"}',
    b'{"ticket_id": "cut off", "match_id',
    b"[1, 2]",
    b'{"players": ["no id"]}',
    b'{"type": "cancel", "ticket_id": NaN}',
)


def player_of(ticket_number):
    return f"player-{ticket_number:07}"


def queues_of(ticket):
    return list(ticket.get("queues") or [ticket.get("queue", "default")])


def server_of(lobby_id):
    """What the simulated provider answers. For one lobby in ten it has no server."""
    return None if zlib.crc32(lobby_id.encode()) % 10 == 0 else f"server of {lobby_id}"


class Sent(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]]


class Posted(NamedTuple):
    """A record for the gateway's HTTP API. It has no number, and may be written many times."""

    fields: dict


class Mix(NamedTuple):
    """The weight of each kind of input."""

    tickets: float = 80
    results: float = 24
    backfills: float = 1
    invalid: float = 3
    # Planted groups, which also lets in other tickets that may play or expire long after the
    # faults. Only a virtual clock can wait for those.
    patient: float = 0


class Workload:
    def __init__(self, settings, seed, pools=6, patience_sec=PATIENCE_SEC):
        self.posted_share = 0.0
        self.game_slowness = 10  # A game takes its next step once in about this many records.
        # With this, nothing is sent that the last release would refuse, or rate otherwise.
        self.suits_the_release = False
        self.mix = Mix()
        self.patience_sec = patience_sec
        self.tickets = self.results = self.sent = 0
        self._rng = random.Random(seed)
        self._kafka = settings.kafka
        self._codec = Codec(settings.kafka)
        self._pools = [f"pool-{n}" for n in range(pools)]
        self._later = []
        self._games = []  # What each has yet to send, in order.
        self._crowd = None

    def take(self, count):
        """At least `count` records, all to be stamped with the same time."""
        records = []
        while len(records) < count:
            if self._later and self._rng.random() < min(len(self._later) / 100, 0.5):
                name, fields, expect = self._later.pop(self._rng.randrange(len(self._later)))
                records.append(self._wrap(name, fields, expect))
                continue
            if self._games and self._rng.random() < min(len(self._games) / self.game_slowness, 0.6):
                game = self._rng.choice(self._games)
                if (step := next(game, None)) is None:
                    self._games.remove(game)
                records += step or []
                continue
            kinds = (self._ticket, self._result, self._backfill, self._invalid, self._plant)
            records += self._rng.choices(kinds, self.mix)[0]()
        return records

    def abort(self, lobby):
        """As a studio's backend might: often twice, often without one player, and sometimes
        after one of the others has queued again."""
        players = [player for team in lobby["teams"] for player in team["players"]]
        fields = {"type": "abort", "lobby_id": lobby["lobby_id"], "pool": lobby["pool"]}
        fields["reason"] = STUDIO
        fields["except"] = self._rng.sample(players, self._rng.randrange(2))
        self._later.append(("tickets", fields, None))
        records = [self._wrap("tickets", fields)]
        if self._rng.random() < 0.5:
            seat = self._rng.choice(lobby["details"])
            again = self._new_ticket(pool=lobby["pool"], queue=lobby["queue"])
            again |= {"players": list(seat["players"]), "properties": seat["properties"]}
            records.insert(0, self._wrap("tickets", self._with_terms(again)))
        return records

    def play(self, lobby):
        """Over the records to come, players leave the lobby, others queue, and the game ends."""
        self._games.append(self._game(lobby))

    def _game(self, lobby):
        rng, about = self._rng, {"lobby_id": lobby["lobby_id"], "pool": lobby["pool"]}
        players = [player for team in lobby["teams"] for player in team["players"]]

        def command(kind, **fields):
            return [self._wrap("tickets", {"type": kind} | about | fields)]

        def newcomer(**fields):
            properties = rng.choice(lobby["details"])["properties"]
            ticket = self._new_ticket(pool=lobby["pool"], queue=lobby["queue"], **fields)
            ticket = self._with_terms(ticket | {"properties": dict(properties)})
            self._answer_checks(ticket)
            return [self._wrap("tickets", ticket)]

        if rng.random() < 0.2:
            yield command("assignment", connection=f"{STUDIO}'s server of {lobby['lobby_id']}")
        for number in range(rng.choice((0, 1, 1, 2))):
            leave = {"players": [rng.choice(players)], "refill": rng.random() < 0.9}
            leave["players"] += [STRANGER] * (rng.random() < 0.05)
            leave |= {"leave_id": f"leave-{number}"} if rng.random() < 0.7 else {}
            for _ in range(rng.choice((1, 1, 2))):
                yield command("leave", **leave)
            if rng.random() < 0.5:
                yield newcomer(players=leave["players"][:1])
            if rng.random() < 0.7:
                yield newcomer()
        for ending in rng.sample(("finish", "result", "finish", "result", "abort", "leave"), 2):
            if ending == "result":
                yield self._result(lobby)
            else:
                more = {"leave": {"players": players}, "abort": {"reason": STUDIO}, "finish": {}}
                yield command(ending, **more[ending])
            yield newcomer()

    def last_group(self):
        tickets = planted.tickets_of(
            planted.head_start, lambda: self._new_ticket(pool=planted.LAST_POOL)
        )
        return [self._wrap("tickets", each, is_keyed=True) for each in tickets]

    def someone(self):
        """A player who has ratings, or who queued lately."""
        if self._rng.random() < 0.4:
            return f"rated-{self.results // 50 + self._rng.randrange(40):05}"
        return player_of(max(self.tickets - self._rng.randrange(30), 0))

    def _new_ticket(self, **fields):
        self.tickets += 1
        return {
            "type": "ticket",
            "ticket_id": f"t{self.tickets}",
            "players": [player_of(self.tickets)],
            "pool": self._rng.choice(self._pools),
            "patience_sec": self.patience_sec,
        } | fields

    def _with_terms(self, ticket):
        rng, mode, skill = self._rng, ticket["properties"]["mode"], ticket["properties"]["skill"]
        ticket["queries"] = [
            {"at_sec": at, "query": f"+properties.mode:{mode} +properties.skill:[{low} TO {high}]"}
            for at, low, high in ((0, skill - 150, skill + 150), (2, skill - 400, skill + 400))
        ]
        if "default" in (queues := queues_of(ticket)):
            ticket["ranges"] = [{"at_sec": 0, "min": rng.choice((2, 3)), "max": rng.choice((3, 4))}]
        if "hunt" in queues:
            ticket["properties"] = ticket["properties"] | {"maps": rng.sample("abcd", 2)}
        if "ranked" in queues:
            ticket["pings"] = {"eu": rng.randrange(10, 90), "us": rng.randrange(40, 90)}
            leader = ticket["players"][0]
            ticket["roles"] = {leader: rng.sample(ROLES, rng.choice((1, 2, 2)))}
            if leader.startswith("rated"):
                return ticket  # The ladder has their ratings.
            ticket["ratings"] = {leader: 1200 + skill}
            if not self.suits_the_release and rng.random() < 0.5:
                in_a_role = {rng.choice(ROLES): 1200 + skill + rng.randrange(-200, 200)}
                ticket["role_ratings"] = {leader: in_a_role}
        return ticket

    def _ticket(self):
        rng = self._rng
        if self._crowd is None or rng.random() < 1 / CROWD_TICKETS:
            (queue,) = rng.choices(list(QUEUE_SHARES), QUEUE_SHARES.values())
            self._crowd = rng.choice(self._pools), queue, rng.choice(("solo", "solo", "duel"))
        pool, queue, mode = self._crowd
        properties = {"mode": mode, "skill": rng.randrange(600)}
        ticket = self._new_ticket(pool=pool, queue=queue, properties=properties)
        ticket = self._with_terms(ticket if self.suits_the_release else self._with_wishes(ticket))
        about = {"ticket_id": ticket["ticket_id"], "pool": pool}
        self._answer_checks(ticket)
        if queue != "checked" and rng.random() < 0.2:
            ticket["players"].append(player_of(self.tickets).replace("player", "friend"))
        if rng.random() < 0.02:  # Still waiting at the end, so that there is state to compare.
            ticket["queries"] = [{"at_sec": 0, "query": "+properties.mode:none"}]
            ticket["players"], ticket["patience_sec"] = ticket["players"][:1], 80_000
        batch = [ticket]
        if rng.random() < (0.5 if queue == "checked" else 0.1):
            batch.append(ticket | {"ticket_id": self._new_ticket()["ticket_id"]})
        if rng.random() < 0.03:
            again = ticket | {"ticket_id": self._new_ticket()["ticket_id"]}
            self._later.append(("tickets", again, None))
        if rng.random() < 0.05:
            self._later.append(("tickets", ticket, None))
        if rng.random() < 0.05:
            self._later.append(("tickets", {"type": "cancel"} | about, None))
        if rng.random() < 0.02:
            batch.insert(0, {"type": "cancel"} | about)
        return [self._wrap("tickets", fields) for fields in batch]

    def _with_wishes(self, ticket):
        rng, queue = self._rng, ticket["queue"]
        if queue == "ranked" and rng.random() < 0.3:
            ticket["players"] = [self._rated(LEAGUE_PLAYERS, 1)[0]]
        if queue in TICKED_TOGETHER and rng.random() < 0.3:
            ticked = list(dict.fromkeys([ticket.pop("queue"), *rng.sample(TICKED_TOGETHER, 2)]))
            ticket["queues"] = rng.sample(ticked, len(ticked))
        elif queue == "bots" and self.mix.patient and rng.random() < 0.2:
            # It outlasts its favourite, whose patience is the shorter.
            del ticket["queue"], ticket["patience_sec"]
            ticket["queues"] = ["bots", "hunt"]
        if rng.random() < 0.1:
            ticket["priority_sec"] = rng.choice((5, 600))
        return ticket

    def _plant(self):
        tickets = planted.tickets_of(self._rng.choice(planted.GROUPS), self._new_ticket)
        # Each goes straight to its partition, so that they arrive in order.
        self._games.append([self._wrap("tickets", each, is_keyed=True)] for each in tickets)
        return []

    def _answer_checks(self, ticket):
        if "checked" in queues_of(ticket):
            ready = {"type": "ready", "ticket_id": ticket["ticket_id"], "pool": ticket["pool"]}
            ready |= {"player": ticket["players"][0], "accept": self._rng.random() < 0.9}
            self._later += [("tickets", ready, None)] * 3

    def _backfill(self):
        ticket = self._new_ticket(
            ranges=[{"at_sec": 0, "min": 3, "max": 3}],
            properties={"mode": "solo", "skill": self._rng.randrange(1000)},
        )
        ticket["backfill"] = {"lobby_id": f"running-{self.tickets}"}
        return [self._wrap("tickets", ticket)]

    def _result(self, lobby=None):
        rng = self._rng
        self.results += 1
        ladder = rng.choice((*LADDERS, "league", "league"))
        players = self._rated(LEAGUE_PLAYERS if ladder == "league" else 40, rng.choice((2, 4)))
        teams, fields = [players[0::2], players[1::2]], {}
        if lobby:
            fields["lobby_id"] = lobby["lobby_id"]
        if lobby and lobby["ladder"] == "league":  # Its own players, of whom a loser may have left.
            ladder, teams = "league", [list(team["players"]) for team in lobby["teams"]]
            players, fields["left"] = teams[0], teams[1][: rng.randrange(2)]
        result = {
            "type": "result",
            "match_id": f"m{self.results}",
            "ladder": ladder,
            "ended_at": "2026-01-01T00:00:00Z",
            "teams": [{"players": teams[n], "rank": n + 1} for n in (0, 1)],
        } | fields
        if result["ladder"] == "arena":
            for team, side in zip(result["teams"], rng.sample(("red", "blue"), 2)):
                team |= {"side": side, "score": 20 - 8 * team["rank"] + rng.randrange(4)}
                team["stats"] = {player: {"kills": rng.randrange(20)} for player in team["players"]}
        if ladder in ("league", "cup") and not self.suits_the_release:
            self._tell_of_ranked_play(result)
        if rng.random() < 0.15:
            self._later.append(("results", result, None))
        elif rng.random() < 0.03 and not result.get("left"):
            upset = [team | {"rank": 3 - team["rank"]} for team in result["teams"]]
            self._later.append(("results", result | {"teams": upset}, None))
        records = [self._wrap("results", result)]
        if not self.suits_the_release and rng.random() < 0.1:
            subject = rng.choice(({"match_id": result["match_id"]}, {"player": players[0]}))
            refund = {"type": "refund", "refund_id": f"r{self.results}", "ladder": result["ladder"]}
            self._later += [("results", refund | subject, None)] * 2
        if not self.suits_the_release and rng.random() < 0.04:
            imported = {"type": "rating", "ladder": ladder, "player": players[0]}
            imported |= {"rating": rng.randrange(1200, 1800), "games": rng.randrange(4)}
            self._later.append(("results", imported, None))
        if not self.suits_the_release and rng.random() < 0.02:
            records.append(self._wrap("results", result | {"ladder": "chses"}))
        if rng.random() < 3 / (self.results + 50):  # Ever rarer, since each resets every player.
            season = {"type": "season", "season": f"s{self.results}", "ladder": result["ladder"]}
            self._later += [("results", season | {"keep": rng.choice((0.5, 0.9))}, None)] * 2
        return records

    def _rated(self, among, count):
        first = self.results // 50  # Players come and go, so every refund is within reach.
        return [f"rated-{n:05}" for n in self._rng.sample(range(first, first + among), count)]

    def _tell_of_ranked_play(self, result):
        rng = self._rng
        del result["ended_at"]  # It has only just ended, so its players are not idle.
        if "left" not in result and rng.random() < 0.1:
            result["left"] = result["teams"][1]["players"][:1]
        result["mode"] = rng.choice(("push", "escort"))
        for team in result["teams"]:
            team["roles"] = dict(zip(team["players"], rng.sample(ROLES, 2)))
            if len(team["players"]) > 1 and rng.random() < 0.5:
                team["parties"] = [team["players"]]
            if rng.random() < 0.1 and not result.get("left"):
                team["joined"] = team["players"][-1:]
            if rng.random() < 0.1:
                team["bots"] = 1
        if rng.random() < 0.06 and not result.get("left"):
            side = rng.randrange(2)
            result["teams"][side] = {"players": [], "rank": side + 1, "bots": 2}

    def _invalid(self):
        rng = self._rng
        if rng.random() < 0.4:
            flaw = rng.choice(
                (
                    {"queue": "no such queue"},
                    {"queue": "squads", "players": []},
                    {"queue": "squads", "players": ["twice", "twice"]},
                    {"queue": "squads", "queries": [{"at_sec": 0, "query": "+properties.a:(b"}]},
                )
            )
            return [self._wrap("tickets", self._new_ticket(**flaw), "rejected")]
        if rng.random() < 0.3:
            alone = {"type": "result", "match_id": f"bad{self.sent}", "teams": []}
            return [self._wrap("results", alone, "refused")]
        name, partition = rng.choice(("tickets", "results")), rng.randrange(self._kafka.partitions)
        return [self._label(name, partition, None, rng.choice(GARBAGE), "dead-letter")]

    def _wrap(self, name, fields, expect=None, is_keyed=False):
        rng, count = self._rng, self._kafka.partitions
        may_post = self.posted_share and expect is None and fields["type"] not in NEVER_POSTED
        if may_post and rng.random() < self.posted_share:
            return Posted(fields)
        key = fields.get("pool" if name == "tickets" else "ladder", "default").encode()
        if expect is None and rng.random() < 0.7:
            value = self._codec.encode(parse_record(fields))[2]
        else:
            value = json.dumps(fields).encode()
        client = rng.choices(("java", "librdkafka", "no key", "other key"), (85, 5, 5, 5))[0]
        if client == "java" or is_keyed:
            partition = (murmur2(key) & 0x7FFFFFFF) % count
        elif client == "librdkafka":
            partition = zlib.crc32(key) % count
        else:
            key, partition = None if client == "no key" else b"other", rng.randrange(count)
        return self._label(name, partition, key, value, expect)

    def _label(self, name, partition, key, value, expect):
        self.sent += 1
        headers = [("sent", b"%d" % self.sent)] + ([("expect", expect.encode())] if expect else [])
        return Sent(self._kafka.prefix + name, partition, key, value, headers)
