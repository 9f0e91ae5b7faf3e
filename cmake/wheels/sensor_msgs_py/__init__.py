"""Stands in for sensor_msgs_py, which has no wheel."""
