"""Two players queue for a duel. Needs `evenmatch broker` and `evenmatch run`."""

from evenmatch import Client

DUEL = [{"at_sec": 0, "min": 2, "max": 2}]

with Client() as client:
    ann = client.submit({"players": ["ann"], "ranges": DUEL})
    bob = client.submit({"players": ["bob"], "ranges": DUEL})
    print(ann.lobby(timeout=30).teams[0].players)
