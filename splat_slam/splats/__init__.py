"""Gaussians and their rasterisers."""
