"""Poses, trajectories and lenses."""
