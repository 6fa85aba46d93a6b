"""`target_wait_sec`: spends the wait on the lobbies of least cost.

Read `least_cost.py` first. `taste.py` tells the search which lobbies are cheap, `worth.py` what
each player will pay, and `pace.py` moves that price until the mean wait meets the target.
"""
