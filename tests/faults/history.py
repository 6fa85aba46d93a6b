"""What a fault run committed, decoded and indexed for the checker.

It has its own idea of the partitioner and of which settings won. The product lends only the codec.
"""

import json
import re
import tomllib
from collections import Counter, defaultdict
from typing import NamedTuple

from aiokafka.partitioner import murmur2

from evenmatch.schemas.errors import RecordError
from evenmatch.schemas.settings import Settings
from evenmatch.streams.wire.codec import Codec
from tests.faults.ladders import Ladders
from tests.faults.workload import STUDIO

TOPICS = (
    "tickets", "results", "lobbies", "backfills", "statuses", "outcomes", "ratings",
    "dead-letters",
    "matcher-changelog", "ratings-changelog", "allocator-changelog", "settings", "experiments",
)  # fmt: skip
ENDINGS = {"matched", "cancelled", "superseded", "expired", "rejected"}
AUTOMATIC = re.compile(r"auto-backfill:(\w+):(\d+)(\.\d+)?")
LOBBY_COMMANDS = "assignment", "abort", "leave", "finish"
PATIENCE_UNLESS_SET_SEC = 300
# The fields that a rating by the last release lacks.
SINCE_THE_RELEASE = {
    "by_role": {}, "by_mode": {}, "party_bonus": [], "rank": None, "rank_details": None,
}  # fmt: skip


class Entry(NamedTuple):
    partition: int
    offset: int
    at: float
    key: bytes | None
    value: bytes | None
    headers: dict[str, bytes]


class History:
    """`topics` gives each topic's committed entries, in order within a partition. `toml` is the
    services' own file.

    A ticket gains `made`, its time, and `since`, when its wait began, which an abort can put back.
    """

    def __init__(self, toml, topics, sent, now, clock_error_sec=0):
        self.settings, self.topics = Settings.from_toml(toml), topics
        self.sent, self.now = sent, now
        self._codec = Codec(self.settings.kafka)
        # A ticket stamped ahead of the matcher's clock starts early. Stamps are in milliseconds.
        self.early_sec = clock_error_sec + 0.002
        self.doomed = set()  # Where the records lie that must be dead-lettered.
        self.copies = Counter()  # Of each record, by its number, in its rightful partition.
        self.strays = Counter()  # And in a wrong one.
        self.unnumbered = []  # The inputs that the workload did not write itself.
        self._read_versions(toml)
        self.first_ladders = tomllib.loads(toml)["ladders"]
        self.stored = {name: _fold(topics[name]) for name in TOPICS if "changelog" in name}
        # By topic, then partition and player: the offset of the last erasure, and of other news.
        self.erased, self.last_named = defaultdict(dict), defaultdict(dict)
        self._read_tickets()
        self.erased_players = {player for _, player in self.erased["tickets"]}
        self._read_results()
        self.lobbies = [*self.outputs("lobbies"), *self.outputs("backfills")]
        self.seatings = {(each["lobby_id"], each.get("revision", 0)): each for each in self.lobbies}
        self.ratings = [SINCE_THE_RELEASE | each for each in self.outputs("ratings")]
        self.outcomes = list(self.outputs("outcomes"))
        self._read_lives()
        self._read_statuses()
        # Lobbies with a ticket that was neither sent nor returned can be judged no further.
        self.phantoms = [
            e for e in self.lobbies if not all(t in self.tickets for t in e["tickets"])
        ]
        self.lobbies = [each for each in self.lobbies if each not in self.phantoms]
        self.lobby_of, self.seatings_of = {}, defaultdict(list)
        for lobby in self.lobbies:
            self.lobby_of.update(dict.fromkeys(lobby["tickets"], lobby["lobby_id"]))
            self.seatings_of[lobby["lobby_id"]].append(lobby)
        # With two tickets, a player can take a seat elsewhere.
        held = Counter(
            p for t in self.tickets.values() if "backfill" not in t for p in t["players"]
        )
        self.may_drop_out = self.erased_players | {p for p, count in held.items() if count > 1}

    def queue_of(self, lobby):
        """Its queue's keys, in the version of the settings and the arm that it names.

        A backfill names no arm. Of the limits that bind one, the trial has the looser.
        """
        arms = self.trials if lobby.get("arm", "trial") == "trial" else self.versions
        return arms[lobby["settings_version"] or 0].get(lobby["queue"], {"paused": True})

    def formed_at(self, lobby):
        """Before its ready check, if it had one."""
        return self.proposed.get((lobby["lobby_id"], lobby["tickets"][0]), lobby["at"])

    def _read_versions(self, own):
        """The queues of each version, and its experiment. The first is the services' file."""
        claims = [{"toml": own}]
        for entry in self.topics["settings"]:
            if (claim := json.loads(entry.value))["version"] == len(claims):
                claims.append(claim | {"toml": claim["toml"] or own})
        self.experiments = [claim.get("experiment") for claim in claims]
        self.versions = [_queues(claim, claim) for claim in claims]
        self.trials = [_queues(claim, claim.get("experiment") or claim) for claim in claims]

    def _read_tickets(self):
        self.tickets, self.cancels = {}, set()
        self.commands, self.allocations = defaultdict(list), defaultdict(list)
        for entry, fields in self._inputs("tickets", "pool"):
            if fields["type"] == "ticket":
                marks = {"made": entry.at, "since": entry.at, "invalid": "expect" in entry.headers}
                stated = {key: value for key, value in fields.items() if value is not None}
                self.tickets.setdefault(
                    fields["ticket_id"], {"patience_sec": PATIENCE_UNLESS_SET_SEC} | stated | marks
                )
                self._note_names("tickets", entry, fields["players"])
            elif fields["type"] == "cancel":
                self.cancels.add(fields["ticket_id"])
            elif fields["type"] in LOBBY_COMMANDS:
                self.commands[fields["lobby_id"]].append(fields)
            text = fields.get("reason") or fields.get("connection", "")
            if fields["type"] in ("abort", "assignment") and not text.startswith(STUDIO):
                self.allocations[fields["lobby_id"]].append(fields)

    def _read_results(self):
        self.ladders, homes = Ladders(), defaultdict(set)
        self.results_for = defaultdict(set)  # by lobby: the ids of the matches that name it
        self.left = {}  # by match that names a lobby: its leavers
        self.rating_inputs = []  # each entry, with its fields
        for entry, fields in self._inputs("results", "ladder"):
            self.rating_inputs.append((entry, fields))
            if fields["type"] == "erase":
                for ladder in homes[entry.partition]:
                    self.ladders.erase(ladder, fields["player"])
                continue
            if fields.get("lobby_id"):
                self.results_for[fields["lobby_id"]].add(fields["match_id"])
                self.left[fields["match_id"]] = fields.get("left", ())
            is_known = fields.get("match_id") in self.ladders.results
            if not self.ladders.take(fields, entry.at):
                self.doomed.add(("results", entry.partition, entry.offset))
            elif fields["type"] == "rating":
                self._note_names("results", entry, [fields["player"]])
                homes[entry.partition].add(fields["ladder"])
            elif fields["type"] == "result" and not is_known:
                players = [player for team in fields["teams"] for player in team["players"]]
                self._note_names("results", entry, players)
                homes[entry.partition].add(fields["ladder"])

    def _read_lives(self):
        """By lobby: the matcher's outcomes in order, the one that ended it, and who left it."""
        self.lives, self.ends, self.leavers = defaultdict(list), {}, defaultdict(set)
        for outcome in self.outcomes:
            if outcome["of"] in LOBBY_COMMANDS:
                self.lives[lobby_id := outcome["lobby_id"]].append(outcome)
                if outcome["state"] in ("aborted", "finished"):
                    self.ends.setdefault(lobby_id, outcome)
                if outcome["of"] == "leave":
                    self.leavers[lobby_id].update(outcome["players"])
        self.aborts = {}  # The first that was not refused.
        for lobby_id, commands in self.commands.items():
            answers = (each for each in self.lives.get(lobby_id, ()) if each["of"] == "abort")
            for abort in (each for each in commands if each["type"] == "abort"):
                if next(answers, {"done": True})["done"]:
                    self.aborts.setdefault(lobby_id, abort)

    def _read_statuses(self):
        self.endings, self.queued, self.proposed = defaultdict(list), set(), {}
        self.returns, self.checks, self.assigned = [], [], []
        self.runs = defaultdict(list)  # by ticket: its statuses, in order
        for status in self.outputs("statuses"):
            status = {key: value for key, value in status.items() if value is not None}
            if status.get("code") == "used_id":
                continue  # It answers a ticket that was sent again after its game.
            self.runs[status["ticket_id"]].append(status)
            if status["status"] in ENDINGS:
                self.endings[status["ticket_id"]].append(status)
            elif status["status"] == "queued":
                self.queued.add(status["ticket_id"])
            elif status["status"] == "proposed":
                self.proposed.setdefault((status["lobby_id"], status["ticket_id"]), status["at"])
                self.checks.append(status)
            elif status["status"] == "assigned":
                self.assigned.append(status)
            if "replaces" in status:
                self.returns.append(status)
            if status["ticket_id"] not in self.tickets:
                self._note_automatic(status)
        origins = {
            each["ticket_id"]: each["replaces"]
            for each in reversed(self.returns)
            if each["ticket_id"] not in self.tickets
        }
        for status in self.returns:
            self._note_return(status, origins)
        # An aborted lobby's ticket that does not return is told so under a new id.
        self.farewells = [
            status
            for ticket_id in sorted(self.endings.keys() - self.tickets.keys())
            if self.endings[ticket_id][0].get("stands_for")
            for status in self.endings.pop(ticket_id)
        ]

    def _note_automatic(self, status):
        """The matcher's own backfill ticket, whose wait began between `since` and `made`."""
        if not (found := AUTOMATIC.fullmatch(status["ticket_id"])):
            return
        if lobby := self.seatings.get((found[1], 0)):
            self.tickets[status["ticket_id"]] = {
                **{key: status[key] for key in ("ticket_id", "players", "pool", "queue")},
                "backfill": {"lobby_id": found[1], "revision": int(found[2])},
                "patience_sec": self.versions[0]
                .get(lobby["queue"], {})
                .get("patience_sec", PATIENCE_UNLESS_SET_SEC),
                "made": status["at"],
                "since": lobby["at"],
                "invalid": False,
            }

    def _note_return(self, status, origins):
        """Under a new id, or to the ticket with which the players have queued again."""
        first = ticket_id = status["ticket_id"]
        while first not in self.tickets:
            first = origins[first]
        since = status["at"] - status.get("waited_sec", 0)
        anew = {"ticket_id": ticket_id, "made": status["at"], "since": since}
        anew["players"] = status["players"]  # Some of a party may have left.
        ticket = self.tickets.setdefault(ticket_id, self.tickets[first] | anew)
        ticket["since"] = min(ticket["since"], since)

    def _note_names(self, name, entry, players):
        self.last_named[name].update({(entry.partition, each): entry.offset for each in players})

    def _inputs(self, name, key_field):
        """The records that lie in their rightful partition, where forwarding must bring them."""
        for entry in self.topics[name]:
            unwanted = entry.headers.get("expect") == b"dead-letter"
            try:
                fields = self._codec.decode(self.settings.kafka.prefix + name, entry.value)
            except RecordError:
                fields = None
            if "sent" not in entry.headers:  # From `erase`, the allocator or the gateway.
                if fields["type"] == "erase":
                    self.erased[name][entry.partition, fields["player"]] = entry.offset
                self.unnumbered.append(fields)
                yield entry, fields
                continue
            if fields is not None:
                hashed = murmur2(fields.get(key_field, "default").encode()) & 0x7FFFFFFF
                if hashed % self.settings.kafka.partitions != entry.partition:
                    self.strays[int(entry.headers["sent"])] += 1
                    continue
            self.copies[int(entry.headers["sent"])] += 1
            if unwanted:
                self.doomed.add((name, entry.partition, entry.offset))
            else:
                yield entry, fields

    def outputs(self, name):
        for entry in self.topics[name]:
            if entry.value is not None:
                yield self._codec.decode(self.settings.kafka.prefix + name, entry.value)


def _queues(claim, arm):
    queues = {"default": {}} | tomllib.loads(arm["toml"])["queues"]
    for name, is_paused in claim.get("pauses", {}).items():
        queues[name]["paused"] = is_paused
    return queues


def _fold(entries):
    """Each partition's state, as compaction will leave it."""
    state = defaultdict(dict)
    for entry in entries:
        state[entry.partition][entry.key.decode()] = entry.value
        if entry.value is None:
            del state[entry.partition][entry.key.decode()]
    return state


def verdict_of(outcome):
    """`done`, `repeat`, or the code of a refusal."""
    return outcome["code"] or ("repeat" if outcome["repeat"] else "done")
