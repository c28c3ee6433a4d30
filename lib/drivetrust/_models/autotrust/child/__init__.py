"""Programs that run beside the makers' code, in its interpreter."""
