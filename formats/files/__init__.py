"""A file as numbered records, whether it is JSON, CSV or PGN. `record_file` is the way in."""
