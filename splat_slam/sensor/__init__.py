"""Camera frames, and how they become ideal images."""
