"""The categories of a file of boxes in English: their nouns, and which could pass for which."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping

from drivetrust._errors import UserError
from drivetrust._schema import suggestion

Categories = Iterable[str | Mapping[str, str]]
"""Labels to ask about, each alone or with its noun."""

_BETTER_NOUNS = {"motor": "motorcycle", "ped": "pedestrian", "person sitting": "seated person"}
_ACRONYM = re.compile(r"\b(?:suv|rv|atv|ev)\b")
_COULD_BE_ANYTHING = re.compile(r"dont ?care|ignored?(?: region)?|unknown|misc|other")
_PEOPLE = ("person", "pedestrian", "human", "rider", "cyclist", "bicyclist", "motorcyclist")
_RIDERS = ("rider", "cyclist", "bicyclist", "biker", "motorcyclist")
_BIKES = ("bicycle", "bike", "cyclist", "bicyclist", "biker", "rider")
_MOTORCYCLES = ("motorcycle", "motorbike", "moped", "scooter", "motorcyclist", "biker", "rider")
_CARS = ("car", "van", "suv", "taxi", "pickup", "truck", "vehicle")
# For each noun, the words of the labels that somebody could fairly call by it. A pickup labelled as
# a truck passes for a car; but if every car passed for a truck, no street would be without one.
_LOOKALIKES = {
    **dict.fromkeys(["person", "pedestrian", "human"], (*_PEOPLE, "biker")),
    **dict.fromkeys(_RIDERS, _RIDERS),
    "bicycle": _BIKES,
    "bike": (*_BIKES, *_MOTORCYCLES),
    **dict.fromkeys(["motorcycle", "motorbike"], _MOTORCYCLES),
    "car": _CARS,
    "van": ("minivan", "minibus", "truck", "vehicle"),
    "truck": ("lorry", "pickup", "van", "trailer", "vehicle"),
    "bus": ("minibus", "coach", "van", "vehicle"),
    "train": ("tram",),
    "vehicle": (*_CARS, *_BIKES, *_MOTORCYCLES, "bus", "lorry", "trailer", "tram", "train"),
    "traffic sign": ("sign",),
}
# By sound: an SUV, an hour, a unicycle.
_TAKES_AN = re.compile(r"[AEFHILMNORSX][A-Z]*\b|(?i:hour|(?!uni|ut[ie]|us[ae]|one\b|eu)[aeiou])")


def noun_of(label: str) -> str:
    """`traffic_lights`, `TrafficLight` and `TRAFFIC LIGHT` as `traffic light`."""
    import inflection

    plain = unicodedata.normalize("NFKC", label).replace("'", "")
    words = " ".join(re.findall(r"[^\W_]+", inflection.underscore(plain)))
    noun = words if words.endswith(("is", "us")) else inflection.singularize(words)
    return _ACRONYM.sub(lambda word: word[0].upper(), _BETTER_NOUNS.get(noun, noun))


def nouns_to_ask(labels: Collection[str], categories: Categories) -> dict[str, str]:
    """The noun for each label to ask about: those of `categories`, or all that name a thing."""
    own = {label: noun_of(label) for label in labels}
    chosen = {}
    for entry in categories:
        for label, noun in ({entry: ""} if isinstance(entry, str) else entry).items():
            if noun_of(label) not in own.values():
                remedy = suggestion(label, labels)
                raise UserError(f"`categories`: no box is labelled {label!r}; {remedy}")
            chosen[noun_of(label)] = noun.strip() or noun_of(label)
    chosen = chosen or {noun: noun for noun in own.values() if not _is_vague(noun)}
    nouns = {label: chosen[noun] for label, noun in own.items() if noun in chosen}
    for label in sorted(label for label, noun in nouns.items() if not any(map(str.isalpha, noun))):
        raise UserError(
            f"The category {label!r} has no name; give the nouns to ask about, as in "
            f"`categories: {{{label}: car}}`."
        )
    return nouns


def could_be(label_noun: str, noun: str) -> bool:
    """Whether a box of another category could hold what `noun` asks about."""
    has, asked = set(label_noun.lower().split()), set(noun.lower().split())
    return (
        bool(_COULD_BE_ANYTHING.fullmatch(label_noun))
        or asked <= has  # A police car is a car,
        or has <= asked  # and a car may be a police car.
        or not has.isdisjoint(_LOOKALIKES.get(noun.lower(), ()))
    )


def with_article(noun: str) -> str:
    return f"{'an' if _TAKES_AN.match(noun) else 'a'} {noun}"


def plural(noun: str) -> str:
    import inflection

    return inflection.pluralize(noun)


def _is_vague(noun: str) -> bool:
    """Such as `other vehicle`, which means nothing to somebody who has not seen the labels."""
    return bool(_COULD_BE_ANYTHING.fullmatch(noun)) or "other" in noun.split()
