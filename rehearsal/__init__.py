"""Simulated players play against a running deployment, and judge it by what they are told."""
