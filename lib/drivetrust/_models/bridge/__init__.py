"""Models that run in another Python environment."""

from drivetrust._models.bridge._remote import Program, Remote, RemoteAnswerer, RemoteFunction
from drivetrust._models.bridge._spec import CHILD_FOLDER, BridgeableSpec, BridgedHfSpec, Installed

__all__ = [
    "CHILD_FOLDER",
    "BridgeableSpec",
    "BridgedHfSpec",
    "Installed",
    "Program",
    "Remote",
    "RemoteAnswerer",
    "RemoteFunction",
]
