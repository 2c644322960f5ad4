"""Text as the terms that a search by words compares."""

import re
import unicodedata

import snowballstemmer  # type: ignore[import-untyped]

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af"
"""Thai, Lao, Burmese, Khmer, kana and Hangul, in which spaces do not mark off what a word means."""
_HAN = "\u3400-\u9fff\U00020000-\U0003134f"
_INDIC = "\u0900-\u0963\u0966-\u0dff"
"""Their vowel signs are not letters to `re`."""

_ASCII = bytes(byte if bytes([byte]).isalnum() else 32 for byte in range(256)).lower()
_WORD = re.compile(rf"[{_UNSPACED}{_HAN}]+|(?:[^\W_{_UNSPACED}{_HAN}]|[{_INDIC}])+")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}{_HAN}]").match
_HAN_CHARACTERS = re.compile(f"[{_HAN}]").findall
_ACCENT = re.compile("[\u0300-\u036f\u0591-\u05bd\u064b-\u065f]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_LONGEST_WORD = 64

_COMMON = """
    a about after all also am an and any are as at be been being but by can could did do does for from had has have he
    her hers him his how i if in into is it its me my of on or our s she so t than that the their them then there these
    they this those to us was we were what when where which who whom whose why will with would you your
"""
_IRREGULAR = """
    become became, begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drink drank drunk, drive drove driven,
    eat ate eaten, fall fell fallen, feel felt, fight fought, find found, fly flew flown, foot feet,
    forget forgot forgotten, get got gotten, give gave given, go goes went gone, grow grew grown, hear heard, hold held,
    keep kept, know knew known, lead led, lend lent, lose lost, make made, man men, mean meant, meet met, pay paid,
    ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, sing sang sung, sit sat, sleep slept,
    speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam, take took taken, teach taught,
    tell told, think thought, throw threw thrown, tooth teeth, understand understood, wake woke, wear wore worn,
    win won, woman women, write wrote written
"""
_STOP_WORDS = frozenset(_COMMON.split())
_BASE_FORMS = {form: forms[0] for forms in map(str.split, _IRREGULAR.split(",")) for form in forms}


def tokens(text: str) -> list[str]:
    """Its words, without case or accents. Where a script marks off no words: each pair of characters, and each Han."""
    if text.isascii():
        return text.encode().translate(_ASCII).decode().split()
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold()).translate(_PLAIN)
    found = []
    for word in _WORD.findall(unicodedata.normalize("NFC", bare)):
        if len(word) > 1 and _IS_UNSPACED(word):
            found += [word[start : start + 2] for start in range(len(word) - 1)] + _HAN_CHARACTERS(word)
        else:
            found.append(word)
    return found


class Analyzer:
    """One thread at a time may use it, because of its stemmer."""

    def __init__(self) -> None:
        stemmer = snowballstemmer.stemmer("english")
        stemmer.maxCacheSize = 0  # an index asks for each word once
        self._stem = stemmer.stemWord

    def term(self, token: str) -> str:
        """Empty for a word that is too common to tell anything."""
        return "" if token in _STOP_WORDS else self._stem(_BASE_FORMS.get(token, token[:_LONGEST_WORD]))

    def terms(self, text: str) -> set[str]:
        return set(map(self.term, tokens(text))) - {""}
