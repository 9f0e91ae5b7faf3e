"""Offline training of a photographic map."""
