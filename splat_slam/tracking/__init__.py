"""Finds each frame's pose by minimising rendering error."""
