"""Scores and reports. Ground truth goes no further than this."""
