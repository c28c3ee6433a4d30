"""Questions and clips, and their readers."""
