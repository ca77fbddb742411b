"""Whether a column could identify people, judged by its cells and, to leave out more, by its header.

Measurements and categories are kept. No list of words is complete, so whatever is in doubt is left out.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import resources

from cbir.labels.columns import MISSING, findings
from cbir.store.querying.numerals import number

_SAMPLED = 5000
_IDENTIFYING = re.compile(
    r"(^|_)(mrn|dob|ssn|pid|nhs|zip|plz|initials|nom|prenom|nombre|nome|naam)(_|$)"
    r"|birth_?(date|day|time)|date_?(of_?)?birth|^birth$|accession|^acc_?(no|nr|num)|medical_?record|social_?security"
    r"|(patient|patienten|pat|pt|subject|person|participant|hospital|insurance)_?s?_?"
    r"(name|ids?|identifier|no|nr|num|number|nummer|mrn|dob)(_|$)"
    r"|(first|last|middle|given|family|full|maiden|sur|fore|physician|doctor|nach|vor|familien)_?s?_?name"
    r"|^(name|patient|subject)$|geburts(dat|tag)|naissance|nacimiento|apellido|cognome"
    r"|address|adresse|phone|telefon|e_?mail|post(al)?_?code|zipcode|(study|series|sop|instance)_?uid"
)
_DATED = re.compile(r"(^|_)(date|fecha)(_|$)|datum$")
_CATEGORY = re.compile(
    r"(^|_)(labels?|class|findings?|diagnos[ie]s|dx|disease|pathology|category|type|view|position|sex|gender|split"
    r"|site|cent(er|re)|scanner|manufacturer|vendor|model|modality|sequence|protocol|part|region|organ|anatomy|side"
    r"|laterality|grade|stage|severity|status|outcome|cohort|arm|race|ethnicity|country|device|source|dataset|target"
    r"|quality|kind|befund|diagnose|klasse|geschlecht)(_|$)"
)
_MEASURE = re.compile(
    r"(^|_)(vol|volume|area|size|count|bytes|pixels|voxels|mm[23]?|ml|ms|bq|dose|activity|icv|e?tiv|total|sum)(_|$)"
)
_PROSE = re.compile(r"(^|_)(notes?|comments?|remarks?|report|history|impression|text|bemerkung|kommentar)(_|$)")

_MONTH = r"(jan|feb|m[aä]r|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]*\.?"
_DATE = re.compile(
    r"(?<![\d.])((19|20)\d\d([-/.])[01]?\d\3[0-3]?\d|[0-3]?\d([-/.]) ?[0-3]?\d\4 ?(19|20)?\d\d)(?!\.?\d)"
    rf"|\b[0-3]?\d(st|nd|rd|th|\.)?[-/ ]?{_MONTH}[-/ ,]*\d\d|\b{_MONTH} [0-3]?\d(st|nd|rd|th)?,? (19|20)\d\d"
    r"|^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{6})?(\.\d+)?$|\d年\d+月",
    re.IGNORECASE,
)
_CODE = re.compile(
    r"\d{6}|^[+(]?\d[\d ()/-]{8,}\d$|[^\W\d][-_/ ]?\d{5}|\d{5}[^\W\d]|\d{3}[-.]\d{3}[-.]\d{2}"
    r"|(?=(?:[^\W\d_]*\d){4})(?=\d*[^\W\d_])\b[^\W_]{8,}|\S@\S+\.\w|\b(mrn|pid|pat|acc)[-_ ]?\d{3}",
    re.IGNORECASE,
)
_PERSON = re.compile(r"[^\W\d]\^[^\W\d]|^(dr|prof|mr|mrs|ms|miss|herr|frau)(\. ?| )(?-i:[A-Z][a-zäöüé])", re.IGNORECASE)
_WORDY = re.compile(r"[^\W\d_]+([ ,.'\u2019-]{1,2}[^\W\d_]+){0,4}\.?")
_CLINICAL = re.compile(
    r".{3,}(itis|oma|osis|pathy|megaly|ectomy|plasia|ectasis|thorax|emia|edema|graphy|trophy|tion|sion|ative|itive)"
)
_DAYS = range(10_000, 55_000)
"""From 1927 to 2050."""
_LONG_NUMBER = 100_000
_SENTENCE, _PHRASE = 8, 3
"""So many words are free text wherever they stand, and so many where they seldom repeat."""
_ROWS_A_CATEGORY = 4
_ABBREVIATION = 4


def identifying(words: str) -> bool:
    """Whether a header alone says that its column identifies people."""
    return bool(_IDENTIFYING.search(words))


def reason(words: str, cells: Sequence[str], owners: Sequence[str] | None = None) -> str | None:
    """Why a column is left out, if it is. `words` is its header, and `owners` says whose each cell is, where known."""
    if identifying(words):
        return "it identifies people"
    # A name that stands in each of its bearer's rows is no more of a category for that.
    pairs = {(owner, cell) for owner, cell in zip(owners or range(len(cells)), cells, strict=True) if cell}
    counts = Counter(part for _, cell in pairs if not MISSING.fullmatch(cell) for part in findings(cell))
    distinct = sorted(counts)[:: len(counts) // _SAMPLED + 1]
    if not distinct:
        return None
    values = {cell: number(cell) if number(cell) is not None else number(cell, ",") for cell in distinct}
    texts = [cell for cell in distinct if values[cell] is None]
    dates = sum(bool(_DATE.search(cell)) for cell in distinct)
    if any(map(_DATE.search, texts)) or 2 * dates > len(distinct) or (_DATED.search(words) and _digits(distinct)):
        return "it holds dates"
    if not _MEASURE.search(words) and all(type(value) is int and value in _DAYS for value in values.values()):
        return "it may hold dates, as a spreadsheet counts them"
    if _is_prose(words, texts, counts):
        return "it holds free text"
    long = sum(value == int(value) and value >= _LONG_NUMBER for value in values.values() if value is not None)
    if (2 * long > len(distinct) and not _MEASURE.search(words)) or any(map(is_code, texts)):
        return "it holds long codes, which may be people's numbers"
    return "it may hold names" if _are_names(words, texts, counts) else None


def is_code(cell: str) -> bool:
    return bool(_CODE.search(re.sub(r"(?<![\d.])\d{1,3}\.\d+(?![\d.])", "0", cell)))  # Decimals are no codes.


def is_name(cell: str) -> bool:
    """Whether one cell plainly is a person's name."""
    several = bool(_WORDY.fullmatch(cell)) and len(parts := re.findall(r"[^\W\d_]{2,}", cell)) > 1
    return bool(_PERSON.search(cell)) or (
        several and all(part[0].isupper() for part in parts) and not _is_clinical(cell)
    )


def _digits(cells: list[str]) -> bool:
    return any(re.search(r"\d{5}|\d[-/.]\d+[-/.]\d", cell) for cell in cells)


def _is_prose(words: str, texts: list[str], counts: Counter[str]) -> bool:
    lengths = {cell: len(re.findall(r"\S{2,}", cell)) for cell in texts}
    if any(
        len(cell) > 200 or (length >= _SENTENCE and counts[cell] < _ROWS_A_CATEGORY) for cell, length in lengths.items()
    ):
        return not _CATEGORY.search(words) or any(length > 2 * _SENTENCE for length in lengths.values())
    rare = [cell for cell, length in lengths.items() if length >= _PHRASE and counts[cell] == 1]
    if _PROSE.search(words):
        return any(length >= _PHRASE for length in lengths.values())
    return not _CATEGORY.search(words) and 2 * len(rare) > len(counts) and not all(map(_is_terms, rare))


def _are_names(words: str, texts: list[str], counts: Counter[str]) -> bool:
    if any(map(_PERSON.search, texts)):
        return True
    wordy = [cell for cell in texts if _WORDY.fullmatch(cell)]
    if _CATEGORY.search(words) or 2 * len(wordy) <= len(counts):
        return False
    unknown = [cell for cell in wordy if not _is_clinical(cell)]
    if 3 * len(unknown) <= 2 * len(wordy):
        return False
    if 2 * sum(map(is_name, unknown)) > len(wordy):
        return True
    ratio = counts.total() / len(counts)
    if all(
        cell.islower() or (cell.isupper() and len(cell) < _ABBREVIATION) or (len(cell) == 1 and cell.isascii())
        for cell in unknown
    ):
        return len(unknown) > _ROWS_A_CATEGORY and ratio < _ROWS_A_CATEGORY / 2
    return ratio < (_ROWS_A_CATEGORY if len(unknown) > _PHRASE else _ROWS_A_CATEGORY / 2)


def _terms(cell: str) -> list[bool]:
    parts = re.findall(r"[^\W\d_]+", cell.casefold())
    return [part in _vocabulary() or part[:-1] in _plurals(part) or bool(_CLINICAL.fullmatch(part)) for part in parts]


def _plurals(word: str) -> frozenset[str]:
    return _vocabulary() if word.endswith("s") else frozenset()


def _is_clinical(cell: str) -> bool:
    return any(_terms(cell))


def _is_terms(cell: str) -> bool:
    return all(_terms(cell))


@cache
def _vocabulary() -> frozenset[str]:
    """Words of categories, none of which is a common name."""
    return frozenset(resources.files("cbir.labels").joinpath("vocabulary.txt").read_text("utf-8").split())
