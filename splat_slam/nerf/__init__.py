"""A small neural radiance field, trained and drawn on the CPU. docs/nerf.md describes the method."""
