"""Answerers and planners."""
