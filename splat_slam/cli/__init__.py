"""The splat-slam command."""
