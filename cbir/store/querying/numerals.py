"""Which text is a number. Tables and filters agree on it, so a cell is found by the text that it was typed as."""

import math
import re
import unicodedata

_GROUPS = {".": ", '\u00a0\u202f", ",": ". '\u00a0\u202f"}
_FORMS = {
    mark: re.compile(
        rf"[+-]?(?=[{mark}]?[0-9])(?P<whole>0|[1-9][0-9]*|[1-9][0-9]{{0,2}}(?:[{groups}][0-9]{{3}})+)?"
        rf"(?P<fraction>[{mark}][0-9]+(?:[eE][+-]?[0-9]+)?|[eE][+-][0-9]+)?"
    )
    for mark, groups in _GROUPS.items()
}
_EXACT_DIGITS = 15


def number(text: str, mark: str = ".") -> int | float | None:
    """The number that is written with this decimal mark. Codes are none: `007`, `1e3`, or more digits than fit."""
    text = unicodedata.normalize("NFKC", text) if re.search("[\uff10-\uff19]", text) else text
    text = text.replace("\u2212", "-")
    if not (found := _FORMS[mark].fullmatch(text)):
        return None
    plain = re.sub(f"[{_GROUPS[mark]}]", "", text).replace(mark, ".")
    if found["fraction"]:
        return value if math.isfinite(value := float(plain)) else None
    return int(plain) if len(plain.lstrip("+-")) <= _EXACT_DIGITS else None
