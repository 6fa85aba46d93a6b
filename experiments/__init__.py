"""Alternates two versions of the settings over a matcher, and compares them. No I/O, no clock.

`alternation` switches a partition's matcher, and has `tally` sum what happens on a `sheet` for each
slice. The `guard` and the `report` read the sheets of all partitions.
"""
