"""A generated room with exact poses and geometry."""
