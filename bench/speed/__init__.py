"""Every feature through every interface, beside a floor. Each module here lists its `MEASURES`."""
