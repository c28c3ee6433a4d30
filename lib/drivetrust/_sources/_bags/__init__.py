"""ROS 1 and ROS 2 bags, through the optional package `rosbags`."""

from drivetrust._sources._bags._poses import bag_track
from drivetrust._sources._bags._reader import BAG_SUFFIXES
from drivetrust._sources._bags._source import Bag

__all__ = ["BAG_SUFFIXES", "Bag", "bag_track"]
