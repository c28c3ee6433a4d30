"""Decoding, corruptions and defences."""

from drivetrust.imaging._conditions import DEFENCES, FURTHER_CONDITIONS, PAPER_CONDITIONS

__all__ = ["DEFENCES", "FURTHER_CONDITIONS", "PAPER_CONDITIONS"]
