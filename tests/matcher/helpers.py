"""Short ways to write tickets and read events."""

import msgspec

from evenmatch import Events, Matcher, Settings
from evenmatch.matcher.explain.analysis import explain
from evenmatch.matcher.explain.wording import lines
from evenmatch.schemas.records import ENDINGS


def settings_of(queues, limits=None):
    return msgspec.convert({"queues": queues, "limits": limits or {}}, Settings)


def matcher_for(limits=None, journal=False, **queue):
    """A matcher whose default queue has these settings."""
    return Matcher(settings_of({"default": queue}, limits), journal=journal)


def ticket(name, size=None, query=None, party=1, rating=None, **fields):
    """A solo's player has the ticket's name; a party's are name1, name2..."""
    players = [name] if party == 1 else [f"{name}{n + 1}" for n in range(party)]
    made = {"ticket_id": name, "players": players, **fields}
    if size is not None:
        least, most = size if isinstance(size, tuple) else (size, size)
        made["ranges"] = [{"at_sec": 0, "min": least, "max": most}]
    if isinstance(query, dict):
        made["queries"] = [{"at_sec": at, "query": text} for at, text in query.items()]
    elif query is not None:
        made["queries"] = [{"at_sec": 0, "query": query}]
    if rating is not None:
        ratings = rating if isinstance(rating, list) else [rating] * len(made["players"])
        made["ratings"] = dict(zip(made["players"], ratings))
    return made


def solos(names, size=None, **fields):
    return [ticket(name, size, **fields) for name in names]


def rated(**ratings):
    return [ticket(name, rating=rating) for name, rating in ratings.items()]


def backfill(name, teams, size=None, lobby_id="running", request=None, **fields):
    request = {
        "lobby_id": lobby_id,
        **({"teams": teams} if len(teams) > 1 else {}),
        **(request or {}),
    }
    players = [player for team in teams for player in team]
    return ticket(name, size, players=players, backfill=request, **fields)


def ladder(*rungs):
    return [{"at_sec": at_sec, "value": value} for at_sec, value in rungs]


def cancel(name, **fields):
    return {"type": "cancel", "ticket_id": name, **fields}


def ready(name, accept=True, **fields):
    return {"type": "ready", "ticket_id": name, "player": name, "accept": accept, **fields}


def play(matcher, records, now=0.0):
    """Everything that these records and then a sweep cause."""
    calls = [*(matcher.apply(record, now) for record in records), matcher.sweep(now)]
    return Events(
        [lobby for events in calls for lobby in events.lobbies],
        [fill for events in calls for fill in events.backfills],
        [status for events in calls for status in events.statuses],
        outcomes=[outcome for events in calls for outcome in events.outcomes],
    )


def match(records, **queue):
    return play(matcher_for(**queue), records)


def groups(events):
    return sorted(sorted(lobby.tickets) for lobby in events.lobbies)


def teams(lobby):
    return sorted(sorted(team.players) for team in lobby.teams)


def endings(events):
    ended = [status for status in events.statuses if status.status in ENDINGS]
    assert len(ended) == len({status.ticket_id for status in ended}), "a ticket ended twice"
    return {status.ticket_id: status.status for status in ended}


def having(status, events):
    return [each for each in events.statuses if each.status == status]


def waiting(matcher):
    return sorted(each.ticket.ticket_id for each in matcher.waiting())


def explanation(matcher, settings, name, now):
    """What `evenmatch explain --json` would print of a waiting ticket."""
    everyone = matcher.waiting()
    [subject] = [each for each in everyone if each.ticket.ticket_id == name]
    return explain(subject, everyone, settings, matcher.skills, now)


def wording(explained):
    """The lines that `evenmatch explain` would print."""
    return list(lines(explained))


def stored_text(value):
    """A changelog's value as JSON, whichever way it is stored."""
    is_json = value.startswith(b"{")
    return (value if is_json else msgspec.json.encode(msgspec.msgpack.decode(value))).decode()


def restarted(matcher, now, limits=None, **queue):
    """A new matcher from the changelog of one whose changes have not been taken before."""
    fresh = matcher_for(limits, journal=True, **queue)
    fresh.restore({key: value for key, value in dict(matcher.take_changes()).items() if value}, now)
    return fresh
