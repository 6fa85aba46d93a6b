"""Turns a FlexMatch rule set into a queue's settings, and names what it cannot carry over."""
