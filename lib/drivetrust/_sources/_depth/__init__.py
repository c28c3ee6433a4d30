"""`depth:`, the user's own depth for a source's pictures: maps, a function or a model."""

from drivetrust._sources._depth._key import DepthKey, DepthSource, depth_source, with_depth

__all__ = ["DepthKey", "DepthSource", "depth_source", "with_depth"]
