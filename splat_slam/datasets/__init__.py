"""Recordings to run on."""
