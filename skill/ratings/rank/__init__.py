"""The visible rank. It follows the hidden rating, and nothing here changes that rating.

`scale` turns ratings into points, and points into tiers. `steps` says what a game or a refund is
worth, and `decay` what `idleness` costs; `reminders` finds the idle. `standing` is what is stored
of a player, and `edition` of the ladder. `ranking` takes standings through all that can happen.
"""
