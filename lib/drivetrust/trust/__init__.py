"""AutoTrust's dimensions, one module each."""
