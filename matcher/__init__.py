"""The matcher: a pure core that takes records and the time, and returns events."""
