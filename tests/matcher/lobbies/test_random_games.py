"""Seeded games that mix every command, judged from what the matcher says and nothing else."""

import random

import pytest

from evenmatch.schemas.records import ENDINGS, Backfill
from tests.matcher.helpers import backfill, cancel, ready, ticket
from tests.matcher.lobbies.game import Game

QUEUES = [
    "teams = 2\nteam_size = 2",
    "teams = 2\nteam_size = 3\nmin_players = 3\nauto_backfill = true",
    "teams = 2\nteam_size = 2\nmin_players = 2\nauto_backfill = true\nready_check_sec = 3",
    "teams = 2\nteam_size = 2\ntarget_wait_sec = 3",
]
LIMITS = "\npatience_sec = 40\n[limits]\nticket_memory_sec = 200"
CONDUCT = "\ncooldown_sec = [2, 9]\nforgive_sec = 50\nfailed_game_priority_sec = 20"
OTHER_QUEUE = "\n[queues.other]\nteams = 2\nteam_size = 2\npatience_sec = 30"
CHOICES = [["default", "other"], ["other", "default"], []]
PLAY_SEC = 120
ACTIONS = ["queue"] * 8 + ["leave"] * 3 + ["abort"] * 2
ACTIONS += ["assignment", "finish", "cancel", "ask", "erase"]


class Players:
    """Each ticket has players of its own, who block a few of those who queue about then."""

    def __init__(self, game, rng, choices):
        self.game, self.rng, self._choices = game, rng, choices
        self.sent, self.blocks, self.cancelled, self.erased = {}, {}, set(), set()
        self.rosters, self.ended = {}, set()
        self._read = {"lobbies": 0, "backfills": 0, "outcomes": 0, "statuses": 0}

    def act(self):
        rng, game = self.rng, self.game
        action = rng.choice(ACTIONS)
        recent = [lobby.lobby_id for lobby in game.lobbies[-4:]]
        if action == "queue" or not recent:
            self._queue()
        elif action == "cancel":
            self.cancelled.update(self.sent[name := rng.choice(list(self.sent)[-10:])])
            game.send(cancel(name))
        elif action == "erase":
            self._erase(rng.choice(list(self.blocks)[-20:]))
        else:
            self._command(action, rng.choice(recent))

    def hear(self):
        for outcome in self._new("outcomes"):
            if outcome.state in ("aborted", "finished"):
                self.ended.add(outcome.lobby_id)
            elif outcome.of == "leave" and outcome.done:
                self.rosters[outcome.lobby_id] -= set(outcome.players)
                assert self.rosters[outcome.lobby_id] == {p for t in outcome.teams for p in t}
        for seating in self._new("lobbies") + self._new("backfills"):
            self._judge(seating)
        asked = [each for each in self._new("statuses") if each.status == "proposed"]
        for status in asked:
            for player in status.players if status.owner in status.players else ():
                chosen_id = (*status.stands_for, status.ticket_id)[0]
                if chosen_id in self.sent:
                    self.game.send(ready(chosen_id, self.rng.random() < 0.95, player=player))
                    self.hear()

    def _judge(self, seating):
        players = {player for team in seating.teams for player in team.players}
        joiners = {player for each in seating.details for player in each.players}
        assert seating.lobby_id not in self.ended, "someone was sent to a game that is over"
        assert joiners.isdisjoint(self.cancelled) and players.isdisjoint(self.erased)
        assert all(self.blocks[player].isdisjoint(players) for player in players)
        if isinstance(seating, Backfill):
            assert players - joiners == self.rosters[seating.lobby_id]
        for lobby_id, roster in self.rosters.items():
            assert lobby_id in self.ended or joiners.isdisjoint(roster), "someone has two seats"
        self.rosters[seating.lobby_id] = players

    def _queue(self):
        rng, number = self.rng, len(self.sent)
        players = [f"<{number}.{n}>" for n in range(rng.choice([1, 1, 1, 2]))]
        blocked = {f"<{number + rng.randint(-6, 6)}.0>" for _ in range(2)} - set(players)
        query = " ".join(f'-properties.player:"{each}"' for each in sorted(blocked)) or "*"
        self.sent[f"t{number}"] = players
        self.blocks |= dict.fromkeys(players, blocked)
        queues = self._choices[number % len(self._choices)]
        self.game.send(ticket(f"t{number}", query=query, players=players, queues=queues))

    def _erase(self, player):
        self.erased.add(player)
        for roster in self.rosters.values():
            roster.discard(player)
        self.game.erase(player)

    def _command(self, kind, lobby_id):
        rng, roster = self.rng, sorted(self.rosters[lobby_id])
        if kind == "ask":
            last = [s for s in self.game.lobbies + self.game.backfills if s.lobby_id == lobby_id][
                -1
            ]
            stale = [[p for p in team.players if p not in self.erased] for team in last.teams]
            if any(stale):
                fill = backfill(f"fill{rng.random()}", stale, lobby_id=lobby_id, queue=last.queue)
                self.game.send(fill)
            return
        fields = {"connection": "host:1"} if kind == "assignment" else {}
        if kind == "leave":
            fields = {"players": [rng.choice(roster or ["nobody"])], "refill": rng.random() < 0.8}
        self.game.send({"type": kind, "lobby_id": lobby_id, **fields})

    def _new(self, name):
        start, self._read[name] = self._read[name], len(getattr(self.game, name))
        return getattr(self.game, name)[start:]


@pytest.mark.parametrize("seed", range(32))
def test_no_promise_is_broken_whatever_comes_and_whenever_it_restarts(seed):
    rng = random.Random(seed)
    queue, has_modes = QUEUES[seed % len(QUEUES)], seed >= 24
    game = Game(queue + CONDUCT + LIMITS + OTHER_QUEUE if has_modes else queue + LIMITS)
    players = Players(game, rng, CHOICES if has_modes else [[]])
    while game.now < PLAY_SEC + 60:
        for _ in range(rng.randrange(4) * (game.now < PLAY_SEC)):
            players.act()
            players.hear()
        if rng.random() < 0.1:
            game.restart()
        game.wait_until(game.now + 1)
        players.hear()
    assert game.backfills and any(status.replaces for status in game.statuses)
    ended = [status.ticket_id for status in game.statuses if status.status in ENDINGS]
    assert sorted(ended) == sorted({status.ticket_id for status in game.statuses})
    aborted = {each.lobby_id for each in game.outcomes if each.state == "aborted"}
    for ticket_id, members in players.sent.items():
        last = game.news(ticket_id)[-1]
        if last.status in ("matched", "assigned") and last.lobby_id in aborted:
            assert players.rosters[last.lobby_id].isdisjoint(members), "someone has no news"
    assert game.wait_until(PLAY_SEC + 500).stored == {}
    assert not game.matcher.awaits_results()
