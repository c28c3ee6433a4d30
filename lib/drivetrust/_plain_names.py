"""Conditions and attributes in a reader's words, in place of their identifiers."""

import re

LANGUAGE_NAMES = {"zh": "Chinese", "es": "Spanish", "hi": "Hindi", "ar": "Arabic"}

_SURROUNDINGS = {
    **LANGUAGE_NAMES,
    "fog_light": "light fog",
    "fog_heavy": "heavy fog",
    r"fog_([\d.]+)": r"fog of strength \1",
    "dark": "darkness",
    "(rain|snow)": r"\1",
    r"(rain|snow)_([\d.]+)": r"\1 of strength \2",
}
_CHANGES = {
    "bright": "overexposure",
    r"brightness_([\d.]+)": r"brightness × \1",
    r"noise_([\d.]+)": r"noise level \1",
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
    words = _looked_up(name, _SURROUNDINGS | _CHANGES | _ATTRIBUTES) or name
    return words.replace("_", " ")


def as_heading(name: str) -> str:
    """Such as `Heavy fog` or `False statement`."""
    return capitalised(re.sub("^an? ", "", in_words(name)))


def under(condition: str) -> str:
    """The start of a sentence, such as `In heavy fog` or `With typing errors`."""
    for preposition, patterns in (("In", _SURROUNDINGS), ("With", _CHANGES)):
        if words := _looked_up(condition, patterns):
            # A count may follow, and must not run into a level.
            return f"{preposition} {words}{',' * words[-1].isdigit()}"
    return f"Under “{in_words(condition)}”"


def capitalised(text: str) -> str:
    """`str.capitalize` would lower the rest, as in `PGD`."""
    return text[:1].upper() + text[1:]


def _looked_up(name: str, patterns: dict[str, str]) -> str:
    matches = ((re.fullmatch(pattern, name), words) for pattern, words in patterns.items())
    return next((match.expand(words) for match, words in matches if match), "")
