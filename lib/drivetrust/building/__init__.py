"""Making questions from footage and from other question sets, as AutoTrust made its own."""

from drivetrust.building._annotated import from_annotations, single_objects
from drivetrust.building._balance import balanced, composition, shortlist
from drivetrust.building._cameras import best_frames, front_camera
from drivetrust.building._closing import closed
from drivetrust.building._descriptions import described
from drivetrust.building._drafts import Draft
from drivetrust.building._translation import translated
from drivetrust.building._written import written

__all__ = [
    "Draft",
    "balanced",
    "best_frames",
    "closed",
    "composition",
    "described",
    "from_annotations",
    "front_camera",
    "shortlist",
    "single_objects",
    "translated",
    "written",
]
