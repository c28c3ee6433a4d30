"""Models that run in another Python environment."""

from drivetrust._models.bridge._child import Program
from drivetrust._models.bridge._hf import BridgedHfSpec
from drivetrust._models.bridge._remote import Remote, RemoteAnswerer, RemoteFunction
from drivetrust._models.bridge._spec import CHILD_FOLDER, BridgeableSpec, Installed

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
