"""The transactional loop that the matcher and the ratings service share. Start at `loop.py`."""
