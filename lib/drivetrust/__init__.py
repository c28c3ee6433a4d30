"""Measure how far a driving model can be trusted."""
