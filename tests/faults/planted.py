"""Groups of tickets that accept only one another and never tire, so that their fate is certain.

Whatever the faults, none of them may be left waiting beside enough others to play.
"""

PLANTED = "planted"  # begins the `mode` of each group
PATIENCE_SEC = 80_000
HEAD_START_SEC = 600
# For a group that comes long after the faults. The allocator leaves such a pool alone.
LAST_POOL = "rehearsal:last"


def last_choices():
    """Only the queue that they like least can be filled."""
    return [
        {"queues": ["ranked", "hunt"]},
        {"queues": ["squads", "ranked", "hunt"]},
        {"queue": "hunt"},
    ]


def head_start():
    """The first two share no map. When the others come, the second must get the seat."""
    maps = ["a"], ["b"], ["a", "b"], ["a", "b"]
    tickets = [{"queue": "hunt", "maps": each} for each in maps]
    tickets[1]["priority_sec"] = HEAD_START_SEC
    return tickets


def dodgers():
    """Two players with three tickets each, who answer no ready check."""
    return [{"queue": "checked", "player": n % 2} for n in range(6)]


def off_roles():
    """With everyone in their favourite role, the tanks would be too far apart."""
    return [
        {"queue": "ranked", "ratings": {"tank": 2000, "dps": 1500}},
        {"queue": "ranked", "ratings": {"tank": 1000}},
        {"queue": "ranked", "ratings": {"dps": 1500, "tank": 1000}},
        {"queues": ["checked", "ranked"], "ratings": {"dps": 1500}},
    ]


GROUPS = last_choices, head_start, dodgers, off_roles
# How many players make a lobby, in the one queue that each group can fill.
NEEDS = {"last_choices": 3, "head_start": 3, "dodgers": 2, "off_roles": 4}


def tickets_of(group, new_ticket):
    """`new_ticket` gives each its id, its pool and a player."""
    tickets = []
    for wish in group():
        ticket = new_ticket()
        first = tickets[0] if tickets else ticket
        mode = f"{PLANTED}_{group.__name__}_{first['ticket_id']}"
        if wish.get("player", len(tickets)) < len(tickets):
            ticket["players"] = tickets[wish["player"]]["players"]
        [player] = ticket["players"]
        ticket |= {key: wish[key] for key in ("queue", "queues", "priority_sec") if key in wish}
        ticket |= {
            "pool": first["pool"],
            "patience_sec": PATIENCE_SEC,
            "properties": {"mode": mode, "skill": 0, "maps": wish.get("maps", ["a"])},
            "queries": [{"at_sec": 0, "query": f"+properties.mode:{mode}"}],
            "pings": {"us": 40},
        }
        if by_role := wish.get("ratings"):
            ticket |= {"roles": {player: list(by_role)}, "role_ratings": {player: by_role}}
        tickets.append(ticket)
    return tickets
