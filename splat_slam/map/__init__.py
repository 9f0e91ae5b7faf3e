"""Keyframes, chunks, updates, and views of the map."""
