"""Geometry to plan on: free, occupied and unknown space, and the surface as a mesh."""
