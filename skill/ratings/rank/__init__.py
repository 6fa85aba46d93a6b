"""The visible rank. It follows the hidden rating, and nothing here changes that rating.

`scale` turns ratings into points and points into tiers. `steps` says what one game is worth.
`standing` is what is stored of a player. `ranking` keeps a ladder's standings through games,
seasons, refunds, imports and changes of settings, and `decay` says who is idle.
"""
