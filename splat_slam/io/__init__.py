"""The files that the product reads and writes."""
