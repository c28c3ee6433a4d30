"""The reply cache and the scheduling of jobs."""
