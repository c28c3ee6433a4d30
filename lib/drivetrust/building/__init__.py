"""Making questions from footage and from other question sets, as AutoTrust made its own.

A step returns `Draft` objects, and `study.keep` takes the questions of those that are sound. The
`writer` that some steps take is `study.writer`: a model whose replies are cached.
"""

from drivetrust.building._annotated import from_annotations, single_objects
from drivetrust.building._boxes import count_boxes, from_boxes
from drivetrust.building._drafts import Draft
from drivetrust.building._existing import best_frames, closed, described, front_camera
from drivetrust.building._finishing import balanced, composition, shortlist
from drivetrust.building._translation import translated
from drivetrust.building._written import written

# isort: split
# For the library's other packages. Only `__all__` is promised to users.
from drivetrust.building._box_files import (
    BoxedImage as BoxedImage,
    in_pixels as in_pixels,
    read_boxes as read_boxes,
)
from drivetrust.building._boxes import with_clear_boxes as with_clear_boxes
from drivetrust.building._drafts import (
    Writer as Writer,
    blank as blank,
    generator_of as generator_of,
    right_answer as right_answer,
    template_type as template_type,
)
from drivetrust.building._finishing import question_files as question_files, validated as validated
from drivetrust.building._written import (
    Frame as Frame,
    captioned_frames as captioned_frames,
    folder_frames as folder_frames,
    spread as spread,
    video_frames as video_frames,
)

__all__ = [
    "Draft",
    "balanced",
    "best_frames",
    "closed",
    "composition",
    "count_boxes",
    "described",
    "from_annotations",
    "from_boxes",
    "front_camera",
    "shortlist",
    "single_objects",
    "translated",
    "written",
]
