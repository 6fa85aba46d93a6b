"""The settings that fault runs play under."""

# All that the last release knows, so that it can serve beside the checkout.
RELEASED_QUEUES = """
[queues.squads]
teams = 2
team_size = 2
avoid_rematch_sec = 20
[queues.checked]
teams = 2
team_size = 1
ready_check_sec = 3
cooldown_sec = 4
[queues.bots]
teams = 2
team_size = 3
min_players = [{ at_sec = 0, value = 6 }, { at_sec = 2, value = 1 }]
auto_backfill = true
patience_sec = 8
[queues.hunt]
teams.monster = { size = 1 }
teams.hunters = { size = 2 }
rules.map = { of = "shared(maps)", min = 1 }
[queues.ranked]
teams = 2
roles = { tank = 1, dps = 1 }
max_team_gap = 150
max_ping_ms = 80
target_wait_sec = 2
[ladders.league]
[ladders.arena]
reads = ["side", "score", "stats"]
[ladders.cup]
[ladders.chess]
model = "elo"
"""
# The tiers are narrow and decay comes within seconds, so that a minute's games meet every rule.
_RANKED_PLAY = """
reads = ["roles", "parties", "modes"]
placement_games = 2
tiers = { bronze = 0, silver = 1420, gold = 1500, diamond = 1580 }
rank = { divisions = 2, shield_games = 2, decay = { from_tier = "gold", after_days = 0.0002 } }
"""
_ROLE_QUEUE = """
ladder = "league"
mode = "push"
max_role_gap = 250
costs = { role_gap = 0.5, off_role_gap = 5 }
cooldown_sec = [3, 6]
forgive_sec = 30
failed_game_priority_sec = 30
"""


def _with(toml, table, keys):
    return toml.replace(f"[{table}]", f"[{table}]\n{keys}")


QUEUES = RELEASED_QUEUES.replace("cooldown_sec = 4", "cooldown_sec = [2, 4, 6]\nforgive_sec = 10")
QUEUES = _with(QUEUES, "queues.squads", "share = 2")
QUEUES = _with(QUEUES, "queues.ranked", _ROLE_QUEUE)
QUEUES = _with(QUEUES, "ladders.league", _RANKED_PLAY)
_EU_CLOSED = _with(QUEUES, "queues.ranked", 'closed_regions = ["eu"]')
# What an operator applies.
VERSIONS = (
    QUEUES.replace("team_size = 2", "team_size = 3"),
    _with(_EU_CLOSED, "queues.squads", "paused = true") + "k = 10",
    _EU_CLOSED + "[queues.event]\nteams = 3\nteam_size = 2",
    _with(QUEUES, "ladders.cup", _RANKED_PLAY) + "[queues.event]\nteams = 2\nteam_size = 2",
)
RESHAPED = {"squads", "event"}  # the queues whose teams those change
RETUNED = {"chess", "cup"}  # and the ladders
ALLOCATOR = (
    '[allocator]\nurl = "{}"\nsecret = "whsec_simulatedAndLongEnoughToBeAKey00"\nattempts = 2\n'
)
# With no part of a slice left out, and a guard that leaves the trial alone.
EXPERIMENT = {"slice_sec": 4, "settle_sec": 0, "follow_sec": 10, "guard": 1000}
_TRIAL = {
    "max_team_gap = 150": "max_team_gap = 30",
    "max_role_gap = 250": "max_role_gap = 120",
    "max_ping_ms = 80": "max_ping_ms = 90",
    "at_sec = 2, value = 1": "at_sec = 4, value = 1",
    "share = 2": "share = 0.5",
}


def trial_of(toml):
    """Some limits are tighter and one is looser, so that either arm in the other's place shows."""
    for current, trial in _TRIAL.items():
        toml = toml.replace(current, trial)
    return toml
