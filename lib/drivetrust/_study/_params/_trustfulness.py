from typing import Literal

from drivetrust._models import AnswererEntry
from drivetrust._study._params._questions import QuestionParams

Control = Literal["no_image", "other_image", "rotated_options"]


class TrustfulnessParams(QuestionParams):
    controls: list[Control] = ["no_image", "other_image", "rotated_options"]
    follow_up: bool = True
    open_questions: bool = True
    judge: AnswererEntry | None = None
