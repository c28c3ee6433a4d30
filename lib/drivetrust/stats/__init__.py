"""Estimates with intervals clustered by scene."""
