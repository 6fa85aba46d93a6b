"""Proposes lobbies, splits them into teams and selects among them. It names no rule.

A rule writes numbers of each ticket into *columns*, and says what it asks as *constraints* on them.
The numbers of several tickets, added up or otherwise combined, are a *tally*. The ticket that a
lobby is being sought for is the *anchor*.

Read `search.py` first: it tells the steps, and which file takes each. `turn.py` and
`oldest_first.py` decide whom to search for, and `finish.py` splits a lobby into teams.
"""
