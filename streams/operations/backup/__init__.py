"""Copying what a deployment has learned into a file, and filling a new deployment from it."""
