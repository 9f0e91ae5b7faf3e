"""Builds and optimises the map from keyframes."""
