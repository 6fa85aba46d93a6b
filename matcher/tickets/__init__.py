"""A ticket from its arrival to its ending."""
