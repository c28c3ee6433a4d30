"""Rendered scenes and clips with exact ground truth."""
