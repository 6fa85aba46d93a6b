"""What the adaptive model learns of roles, modes and parties. Each part learns its own worth.

A role and a mode are alike here, and either is a "key" (`keys`). A player's rating is their
strength over the mix of keys that they play, and an offset says how one key differs from that mix.
So someone who only plays tank has that one rating, as if roles were not read.

- `rows`: each player's evidence for each key, from results and from statistics.
- `spreads`: how much players differ between keys on this ladder, which shrinks that evidence.
- `lineup`: the offsets that follow from those two, and how a match adds to the evidence.
- `effects`: what holds for everyone, such as the bonus of a party or the cost of a strange role.
- `offsets`: a match's strengths from all of these, and what its result teaches them.
"""
