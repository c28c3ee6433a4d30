"""What a user's function depends on besides its source, as build tools discover it.

`_audit.py` sees what the function opens, `_memory.py` what it holds, and `_record.py` keeps both
beside the replies. `_audit.py` and `_loader.py` also run in other interpreters, so they suit
Python 3.8 and import nothing of ours but each other.
"""

from drivetrust._inputs import _audit as audit, _loader as loader
from drivetrust._inputs._record import Inputs, InputsChangedError, corruptions, strings_in

__all__ = ["Inputs", "InputsChangedError", "audit", "corruptions", "loader", "strings_in"]
