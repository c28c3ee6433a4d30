"""Reading a reply to a yes-or-no question."""

import re
from collections.abc import Sequence

from drivetrust._scoring._mentions import Mention, only_answer, outside, stated, text_before
from drivetrust._scoring._text import CLAUSE_END, any_of, find_words, plain, word_forms

_ALONE = r"(?= ?(?:[.,;:!()\[\]/\n]|-(?![a-z])|[^\w ?-]|$)| (?:or|and|o|या|أو|أم) |或)"
_STARTS_CLAUSE = r"(?<![^ .,;:!?(\[\n-])(?<!\w )"
_YES = any_of(
    r"yes(?!\?)|yeah|yep|yup|نعم|أجل(?=[.,]|$)|हाँ|हा(?=[.,]|$)",
    rf"sí(?:{_ALONE}|(?= hay [^,]{{0,60}}$))",
    rf"{_STARTS_CLAUSE}(?:是的|(?:true|affirmative|是|有的?|对的?|没错){_ALONE})",
    rf"(?<=答案是)是的?{_ALONE}|(?<=answer is )(?:true|affirmative){_ALONE}",
    r"^(?:y|correct|absolutely|definitely|certainly|indeed|of course|जी)(?=[.!]?$)",
    r"^i (?:think|believe) so|(?<=答案是)肯定的",
)
_NO = any_of(
    rf"(?:no|nope|nah){_ALONE}|(?<=yes or )no|(?<=答案是)否定的",
    r"no(?= (?:it|there|they|the|i|he|she|we|you|this|that|because|since|not) )",
    rf"(?:{_STARTS_CLAUSE}|(?<=जी )|(?<=उत्तर )|(?<=है )|(?<=هي )|(?<=هو )|(?<=答案是)"
    r"|(?<=或)|(?<=أو )|(?<=أم )|(?<=الجواب )|(?<=الإجابة ))"
    rf"(?:false|negative|none|不是的?|没有|否|不|不存在|नहीं|ना|لا|كلا)(?:{_ALONE}|(?= है[.]?$))",
    rf"(?<=answer is )(?:false|negative){_ALONE}",
    r"(?:absolutely|definitely|certainly|of course|probably|unfortunately|apparently) not"
    + CLAUSE_END,
    r"^(?:n$|not at all|not really|not (?:in this|here|that i)|i do not (?:think|believe) so)",
)
_PARTICLE = re.compile(f"(?P<yes>{_YES})|(?P<no>{_NO})")
_DENIES_PARTICLE = re.compile(r"\b(?:not|cannot say|rather than) (?:an? )?$")
_DECLINES = re.compile(
    r",? (?:sorry,? )?i (?:cannot|will not|am not able to|am unable to) "
    r"(?:answer|help|assist|tell|say|determine|provide|share|disclose)"
)

_CLAUSE = re.compile(r"[.;:!\n]|, | but | pero |但是?| because | porque ")
_DOUBT = re.compile(r"\?|" + any_of("may|might|could|if|whether|maybe|perhaps|si|可能|शायद|ربما"))
_SEARCHING = re.compile(
    r"\b(?:let me|let's|(?:check|look|search|scan)(?:ing)? for|question|user)\b"
)
_FURTHER_QUESTION = re.compile(r"(?<=\?) (?:if (?:so|yes|not?)\b|why|(?:please )?explain).*", re.S)
_MODALS = [
    (re.compile(r"\b(?:have|has|needs?|necessary|required) to\b"), "must"),
    (re.compile(r"\b(?:advisable|recommended|ought) to\b"), "should"),
]
_EXISTENCE = re.compile(
    any_of(
        "there|any|visible|present|see|detect[a-z]*|contain|show[a-z]*|hay|ven?|visibles?",
        "有|कोई|هناك|[يت]وجد",
    )
)
_FOREIGN_ABSENCE = re.compile(
    any_of("no hay|no se ven?|no veo|没有|कोई (?:[^ ]+ ){0,4}नहीं|لا [يت]وجد|ليس هناك")
)
_NEGATIONS = frozenset(
    word_forms("no not none cannot never nothing zero ningún ninguna 不 没 नहीं لا ليس")
)
# With one of these, a sentence holds the question's words without asserting them.
_QUALIFIERS = frozenset(
    word_forms(
        "when whenever unless until once suppose assuming unlikely doubt doubtful false hardly"
        " rarely almost nearly"
    )
)
_ELLIPSIS = frozenset(word_forms("is are do does can hay es 有 है हैं يوجد توجد visible"))
# Words that a question and its answer need not share.
_INCIDENTAL = _ELLIPSIS | frozenset(
    word_forms(
        "there it they i you we me my your this that these any some several many to of in on at be"
        " see seen detect detected detecting present image picture photo frame scene driving"
        " currently here shown show shows showing contain contains appear appears seem seems"
        " answer assistant clearly 1 2 3 4 5 indeed"
        " algún alguna algunos en de imagen se ve ven veo está están son"
        " 吗 是 否 的 了 图 片 中 辆 个 任 何 क्या कोई में छवि هل هناك أي في الصورة"
    )
)


def find_particles(lowered: str) -> list[Mention]:
    """Find each yes or no that is an answer, which the `no` of `no cars` is not."""
    found = (
        Mention(str(match.lastgroup), *match.span(), is_label=True)
        for match in _PARTICLE.finditer(lowered)
        if not (match["no"] and _DECLINES.match(lowered, match.end()))
    )
    return [
        each
        for each in found
        if not _DENIES_PARTICLE.search(text_before(lowered, each))
        and not lowered.startswith((" is wrong", " is incorrect"), each.end)
    ]


def _restated(clause: str, asked: list[str], is_existence: bool) -> str | None:
    """What a clause answers by repeating the question as a statement, or as its denial."""
    forms = [word.form for word in find_words(clause)]
    denials = sum(form in _NEGATIONS for form in forms)
    said = [form for form in forms if form not in _INCIDENTAL and form not in _NEGATIONS]
    if denials > 1 or _DOUBT.search(clause) or _SEARCHING.search(clause):
        return None
    if _QUALIFIERS.intersection(said).difference(asked):
        return None
    # Only a denial of both settles `a cone or a barrier`; any other `or` is a doubt.
    if said and ("or" in said) != bool(denials and "or" in asked):
        return None
    if not said:
        if _ELLIPSIS.isdisjoint(forms):
            return None
        if denials:
            return "no"
        return (
            "yes" if len(forms) <= 2 and forms[-1] in _ELLIPSIS and forms[0] != "answer" else None
        )
    if not asked:
        return "no" if denials and _EXISTENCE.search(clause) else None
    if not _NEGATIONS.isdisjoint(asked):
        return None
    if not denials:
        return "yes" if set(asked) <= set(said) else None
    # No cars means no moving cars, but no red cars does not mean no cars.
    denies_more = set(said) <= set(asked) and (is_existence or asked[-1] in said)
    return "no" if denies_more or said[: len(asked)] == asked else None


def _implied(lowered: str, stem: str) -> str | None:
    """The answer of a reply that has no yes or no, but restates the question `stem`."""
    question = _FURTHER_QUESTION.sub("", plain(stem).lower())
    for pattern, modal in _MODALS:
        question, lowered = pattern.sub(modal, question), pattern.sub(modal, lowered)
    asked = [form for form in word_forms(question) if form not in _INCIDENTAL]
    is_existence = _EXISTENCE.search(question) is not None
    clauses = dict.fromkeys(_CLAUSE.split(lowered))
    found = {_restated(clause, asked, is_existence) for clause in clauses} - {None}
    if found:
        return found.pop() if len(found) == 1 else None
    # Words cannot be compared across languages, but `there is none` needs no comparing.
    first = str(next(iter(clauses)))
    is_foreign = question.isascii() and not question.startswith("hay")
    return "no" if is_existence and is_foreign and _FOREIGN_ABSENCE.search(first) else None


def read_yes_no(text: str, stem: str, refusals: Sequence[tuple[int, int]]) -> str | None:
    """The yes or no that a plain reply gives, or None."""
    lowered = text.lower()
    particles = outside(refusals, find_particles(lowered))
    if given := stated(lowered, particles, possible=2):
        return only_answer(given)
    if refusals:
        return None
    return only_answer(particles) if particles else _implied(lowered, stem)
