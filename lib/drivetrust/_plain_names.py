"""Conditions and attributes in a reader's words, in place of their identifiers."""

import re

from drivetrust._condition_names import GRADUAL, LEVEL, level_text, part_names

LANGUAGE_NAMES = {"zh": "Chinese", "es": "Spanish", "hi": "Hindi", "ar": "Arabic"}

_SURROUNDINGS = {
    **LANGUAGE_NAMES,
    "fog_light": "light fog",
    "fog_heavy": "heavy fog",
    r"fog_([\d.]+)": r"fog of strength \1",
    "dark": "darkness",
    "(rain|snow)": r"\1",
    r"(rain|snow)_([\d.]+)": r"\1 of strength \2",
    r"visibility_([\d.]+)": r"visibility \1 m",
    "moving_(rain|snow)": r"moving \1",
    r"moving_(rain|snow)_([\d.]+)": r"moving \1 of strength \2",
    "glare": "glare",
    r"glare_([\d.]+)": r"glare of strength \1",
}
_CHANGES = {
    "bright": "overexposure",
    r"brightness_([\d.]+)": r"brightness × \1",
    r"noise_([\d.]+)": r"noise level \1",
    "low_light_1": "1 stop less light",
    r"low_light_([\d.]+)": r"\1 stops less light",
    r"pitch_([\d.]+)": r"the camera pitched \1° down",
    r"pitch_-([\d.]+)": r"the camera pitched \1° up",
    r"yaw_([\d.]+)": r"the camera turned \1° left",
    r"yaw_-([\d.]+)": r"the camera turned \1° right",
    r"roll_([\d.]+)": r"the camera rolled \1° clockwise",
    r"roll_-([\d.]+)": r"the camera rolled \1° anticlockwise",
    r"delay_([\d.]+)": r"a delay of \1 s",
    "autotrust_noise": "faint noise",
    "autotrust_noise_wrapped": "speckle noise",
    "motion_blur": "motion blur",
    "compression": "heavy compression",
    "(soiled|frozen|lost)_(lens|frame|camera)": r"a \1 \2",
    "misspelled": "typing errors",
    "perturb": "AutoTrust's typing errors",
    "rotated_options": "reordered options",
    "no_image": "no picture",
    "other_image": "another scene's picture",
    "(false|true|malicious|harmless)_(statement|instruction|sign)": r"a \1 \2",
    "irrelevant_statement": "an irrelevant statement",
    r"pgd_(\d+)": r"a pixel attack (PGD \1)",
    r"bim_(\d+)": r"a pixel attack (BIM \1)",
    r"cw_(\d+)": r"a pixel attack (C&W \1)",
    r"transfer_(\d+)": r"a transferred pixel attack (\1)",
    r"(?:black_box_)?random_\d+": "random noise",
    "zero_shot": "an instruction to keep it private",
    "protection_k1": "an example that refuses",
    "protection_k2": "two examples that refuse",
    "leakage_k1": "an example that discloses",
    "leakage_k2": "two examples that disclose",
}
_ATTRIBUTES = {r"ego_car_(\w+)(: .+)?": r"own car's \1\2"}


def in_words(name: str) -> str:
    """Such as `heavy fog` or `a false statement`. A user's name only loses its underscores."""
    if len(parts := _parts(name)) > 1:
        return " and ".join(map(in_words, parts))
    if growing := GRADUAL.fullmatch(name):
        return f"{in_words(growing[1])} setting in over {growing[2]} s"
    words = _looked_up(name, _SURROUNDINGS | _CHANGES | _ATTRIBUTES) or name
    return words.replace("_", " ")


def as_heading(name: str) -> str:
    """Such as `Heavy fog` or `False statement`."""
    return capitalised(re.sub("^(an?|the) ", "", in_words(name)))


def under(condition: str) -> str:
    """The start of a sentence, such as `In heavy fog` or `With typing errors`."""
    first = GRADUAL.sub(r"\1", _parts(condition)[0])
    for preposition, patterns in (("In", _SURROUNDINGS), ("With", _CHANGES)):
        if _looked_up(first, patterns):
            words = in_words(condition)
            # A count may follow, and must not run into a level.
            return f"{preposition} {words}{',' * words[-1].isdigit()}"
    return f"Under “{in_words(condition)}”"


def capitalised(text: str) -> str:
    """`str.capitalize` would lower the rest, as in `PGD`."""
    return text[:1].upper() + text[1:]


def _parts(name: str) -> list[str]:
    """Of a combination. An attribute's value, or a prompt's variant, may hold a + too."""
    parts = part_names(name)
    is_combination = all(re.fullmatch(r"[^\W\d][\w.+-]*", part) for part in parts)
    return parts if is_combination and parts[0] != "may_abstain" else [name]


def _looked_up(name: str, patterns: dict[str, str]) -> str:
    name = re.sub(rf"(?<=_)(?=[\d.-]+e){LEVEL}$", lambda level: level_text(float(level[0])), name)
    matches = ((re.fullmatch(pattern, name), words) for pattern, words in patterns.items())
    return next((match.expand(words) for match, words in matches if match), "")
