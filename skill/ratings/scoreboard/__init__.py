"""What the adaptive model reads besides who won. Each part learns its own worth from results.

- `sides`: a side adds to a team's strength, before the match.
- `margins`: a wide margin or a short match is more evidence of the winner's lead, after it.
- `statistics` puts each player's numbers on one scale with their `peers`', `levels` tracks where
  each player usually stands, and `weights` learns what those levels add to an estimate.
"""
