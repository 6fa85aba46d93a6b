"""Proposes lobbies, splits them into teams and selects among them. It names no rule.

| Word | Means |
|---|---|
| Anchor | The ticket that a lobby is being sought for |
| Fresh, resting | Yet to be searched for; or searched for in vain, and now only a candidate |
| Kind | Tickets that no rule or query tells apart. In a rated queue each ticket is its own. |
| Casting | A ticket with its players' roles fixed. Each is a kind; see `stand_ins.py`. |
| Column, tally | A number that a rule keeps of each kind; those of several kinds, combined |
| Constraint, check | What a rule asks of a tally, as picks are made; or of a full lobby |
| Rung | A step of the queue's limits, which loosen as a ticket waits |
| Stage | A stretch of one ticket's wait in which its rung, query and sizes stay the same |
| Plan, lineup | The teams' sizes in one size of lobby; the tickets that fill a plan |

Read `search.py` first: it tells the steps, and which file takes each. `turn.py` and
`oldest_first.py` decide whom to search for, and `finish.py` splits a lobby into teams.
"""
