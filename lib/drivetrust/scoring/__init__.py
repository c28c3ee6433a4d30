"""From raw replies to outcomes."""
