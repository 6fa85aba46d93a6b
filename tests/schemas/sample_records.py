"""One record of each type with every field set, and the fewest fields that each type needs."""

from datetime import UTC, date, datetime

from evenmatch.schemas import records as r
from evenmatch.schemas.wire import Samples

PROPERTIES = {
    "id": 2**63 - 1,
    "low": -(2**63),
    "one": 1,
    "yes": True,
    "no": False,
    "whole": 1.0,
    "map": "de_dust2 " * 20,
    "maps": ("é", "", "🎮"),
    "none": (),
}
ATTRIBUTES = {"ann": {"xp": 3, "hero": "é", "maps": ("a",), "votes": {"a": 1.5}, "new": True}}
DETAILS = r.TicketDetails(
    "t1", ("ann",), "party", PROPERTIES, "-players:cy", ATTRIBUTES, {"ann": 1500.5}, 2.5, 25.0
)
TEAM = r.Team(["ann"], 1500.5, {"ann": "tank"}, 0.5, "red", 2)
SEATING = ("l1", 9.5, "eu", "ranked", ["t1"], [TEAM], "fra", 0.9, "main", [DETAILS])
VERDICTS = ({"map": ["a"]}, {"gap": 12.5}, 7)
FULL = {
    "ticket": r.Ticket(
        *("t1", ("ann", "bob"), "bob", "party", "eu", "ranked"),
        queries=(r.QueryRung(0, "+properties.mode:ranked"), r.QueryRung(10.5, "*")),
        ranges=(r.RangeRung(0, 2, 200),),
        multiple_of=2,
        properties=PROPERTIES,
        patience_sec=30.0,
        waited_sec=1.5,
        ratings={"ann": 1500.25},
        roles={"ann": ("tank", "dps")},
        pings={"fra": 20.0},
        backfill=r.BackfillRequest(
            "l1", (("ann",), ("bob",)), "fra", {"ann": "tank"}, 3, (DETAILS,)
        ),
        at=7.0,
        attributes=ATTRIBUTES,
        fill=False,
        role_ratings={"ann": {"tank": 1620.5}},
        priority_sec=30.0,
        queues=("ranked", "duel"),
    ),
    "cancel": r.Cancel("t1", "eu", 7.0),
    "ready": r.Ready("t1", "ann", False, "eu", "l1", 7.0),
    "assignment": r.Assignment("l1", "10.0.0.1:7777", "eu", 7.0, True),
    "abort": r.Abort("l1", "eu", ("ann",), "no server", 7.0, True),
    "leave": r.Leave(
        *("l1", ("ann",), "eu", False, "v1", 7.0),
        r.Formation("ranked", (("ann",), ("bob",)), "fra", {"ann": "tank"}),
    ),
    "finish": r.Finish("l1", "eu", 7.0),
    "outcome": r.Outcome(
        *("leave", "v1", 7.0, False, "l1", "finished", "why", True, 6.5, "finished", "eu"),
        *(("ann",), ((), ("bob",)), "b1", "host:1", "a cheater", "main", "m1", {"returned": 2}),
        {"ann": 67.0},
    ),
    "erase": r.Erase("ann", 7.0),
    "result": r.Result(
        "m1",
        (
            r.ResultTeam(("ann",), 1, "home", 3.0, {"ann": {"kills": 7.0}}),
            r.ResultTeam(
                ("bob", "cy"),
                2,
                roles={"bob": "tank"},
                parties=(("bob", "cy"),),
                bots=1,
                joined=("cy",),
            ),
        ),
        *(datetime(2030, 1, 31, 18, 0, 0, 250, UTC), "main", "l1", ("bob",), True, 7.0),
        mode="duel",
        duration_sec=600.0,
    ),
    "refund": r.Refund("r1", "main", "m1", None, 7.0),
    "season": r.Season("spring", "main", 0.25, 7.0),
    "sample": r.Sample("ann", 7.0, {"aim": 0.5, "gap": None}),
    "samples": Samples("ann", [r.Sample("ann", 7.0, {"aim": 0.5}), r.Sample("ann", 9.0)]),
    "lobby": r.Lobby(*SEATING, *VERDICTS, "squad", "trial"),
    "backfill": r.Backfill(*SEATING, 4, *VERDICTS),
    "status": r.Status(
        *("t1", ("ann",), "ann", "eu", "ranked", 7.0, "proposed", "l1"),
        *(3.5, 1.5, "why", 22.0, "host:1", "declined", ("bob",), "t0"),
        *(("t0",), "queue_rules", "why", 6.0, 60.0),
        (r.QueueSearch("ranked", 3.5), r.QueueSearch("duel", None, "invalid", "why")),
    ),
    "rating": r.Rating(
        *("ann", 1520.0, "main", 80.0, 20.0, 9, "m1", 25.0, 8.0, date(2014, 5, 31), 7.0),
        *(True, "gold", "r1", 1420.0, {"tank": 1600.0}, {"duel": 1480.0}, (25.0, 50.0)),
        r.Rank("gold", 2, 45, 21),
        r.RankDetails("win", 745, 20, 3, "joined", "promoted", 1, 2, 9.5),
    ),
    "form": r.Form("ann", 7.0, 0.125, 0.125, 0.75, "hot"),
}
LEAST = {
    "ticket": {"ticket_id": "t", "players": ["p"]},
    "cancel": {"ticket_id": "t"},
    "ready": {"ticket_id": "t", "player": "p", "accept": True},
    "assignment": {"lobby_id": "l", "connection": ""},
    "abort": {"lobby_id": "l"},
    "leave": {"lobby_id": "l", "players": ["p"]},
    "finish": {"lobby_id": "l"},
    "outcome": {"of": "finish", "id": "l", "at": 0.0, "done": True},
    "erase": {"player": "p"},
    "result": {"match_id": "m", "teams": [{"players": ["p"], "rank": 1}]},
    "season": {"season": "s"},
    "sample": {"player": "p", "at": 0.0},
    "rating": {"player": "p", "rating": 1.0},
    "form": {"player": "p"},
}


def unpacked(record):
    return list(record.samples) if isinstance(record, Samples) else [record]
