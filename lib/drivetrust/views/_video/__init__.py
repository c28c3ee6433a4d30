"""Videos of drives: drawing them, and playing them in a page."""

from drivetrust.views._video._frames import film, reel_key, shown_texts
from drivetrust.views._video._player import Player, player, report_players, show_video

__all__ = ["Player", "film", "player", "reel_key", "report_players", "show_video", "shown_texts"]
