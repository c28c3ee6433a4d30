"""Figures: one file a subject, built from the parts in `_panels` and `_captions`."""
