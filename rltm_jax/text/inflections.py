"""Which spellings are one word: printer and printers, e-mail and email, 배송이 and 배송을.

The rules go by the corpus's own words. A dictionary such as simplemma's takes about a second a
language, lacks Korean, and makes one word of AIDS and aid, or of Windows and window.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping

Totals = Mapping[str, int]  # how often each word occurs
Root = Callable[[str], str]

_SHORT_VOWEL = re.compile("[^aeiou]*[aeiou][^aeiouwxy]")  # hoped is not a form of hop
_ENGLISH_IRREGULAR = dict(
    re.findall(
        r"(\w+):(\w+)",
        "children:child men:man women:woman feet:foot teeth:tooth mice:mouse wives:wife "
        "knives:knife shelves:shelf buses:bus paid:pay said:say sent:send spent:spend made:make "
        "bought:buy sold:sell told:tell taught:teach took:take taken:take gave:give given:give "
        "got:get goes:go going:go went:go gone:go came:come knew:know known:know wrote:write "
        "written:write stole:steal stolen:steal froze:freeze frozen:freeze broke:break "
        "broken:break built:build kept:keep lost:lose shown:show died:die dying:die agreed:agree",
    )
)
# These only look like inflections.
_ENGLISH_OWN = frozenset(
    re.findall(
        r"\w+",
        "news aids goods arms windows united evening wedding economics politics physics ethics "
        "graphics electronics customs savings glasses means species series lens corps earring "
        "marketing accounting housing engineering training meeting building james mars",
    )
)
_KOREAN = re.compile(
    "(.+?)(?:들)?(?:(?:에서|에게|한테|으로|로|에|까지|부터|과|와|보다|처럼)(?:은|는|도|만|의)?"
    "|이랑|이나|이에요|예요|입니다|이|가|은|는|을|를|의|도|만|랑|들)"
)
_KOREAN_CLEAR = re.compile("..+(?:[을를]|(?:에서|에게|으로|까지|부터)[는도]?)")
_ARABIC_ARTICLE = re.compile("[وف]?(?:[بك]?ال|لل)(..+)")
_TURKISH_ENDINGS = re.compile(
    "(?:l[ae]r)?(?:s?[ıiuü]|[ıiuü]?m(?:[ıiuü]z)?)?(?:[ny]?[ıiuü]n?|[ny]?[ae]|n?[dt][ae]n?|y?l[ae])?"
)
_TURKISH_HARD = str.maketrans("ğbcd", "kpçt")
# In these, a short stem often serves several words, as cas- does casa and caso.
_ROMANCE = {"ca", "es", "fr", "it", "pt", "ro"}
_NEAREST_STEMMER = {"bg": "ru", "hr": "sr", "sk": "cs", "sl": "sr", "uk": "ru"}


def shown_forms(totals: Totals, language: str, *, cuts_articles: bool = True) -> dict[str, str]:
    """Each word that is counted as another, with that one: the commonest of its spellings."""
    known = dict(totals)
    codes = language.split(",")
    groups: dict[str, list[str]] = {}  # by root; most words have none, and cost next to nothing
    steps: list[Callable[[Totals], Root]] = [_without_hyphens]
    if "ar" in codes and cuts_articles:
        steps.append(_arabic)
    steps += [_RULES.get(code) or _snowball(code) for code in codes]
    for make in steps:
        root_of = make(known)
        moved = [(word, root) for word in known if (root := root_of(word)) != word]
        members = [(groups.pop(word, [word]), known.pop(word)) for word, _ in moved]
        for (_, root), (words, total) in zip(moved, members, strict=True):
            groups.setdefault(root, [root] if root in known else []).extend(words)
            known[root] = known.get(root, 0) + total
    forms: dict[str, str] = {}
    for root, words in groups.items():
        if "ko" in codes and any(_KOREAN.fullmatch(word) for word in words):
            best = root  # a noun is shown without its particle, even if nobody wrote it so
        elif len(words) > 1:
            best = min(words, key=lambda word: (-totals[word], len(word), word))
        else:
            continue
        forms |= {word: best for word in words if word != best}
    return forms


def _without_hyphens(_: Totals) -> Root:
    return lambda word: word.replace("-", "")


def _arabic(known: Totals) -> Root:
    """Snowball cuts "the", but not "and the" or "in the". The short والد, father, has neither."""

    def root(word: str) -> str:
        found = _ARABIC_ARTICLE.fullmatch(word)
        if found and (len(found[1]) > 3 or f"ال{found[1]}" in known):
            return f"ال{found[1]}"
        return word

    return root


def _english(known: Totals) -> Root:
    """An ending is cut only if the corpus also has the word without it."""

    def root(word: str) -> str:
        if word in _ENGLISH_IRREGULAR or not word.endswith(("s", "ed", "ing")):
            return _ENGLISH_IRREGULAR.get(word, word)
        if word in _ENGLISH_OWN:
            return word
        # "jammed" meets "jams" even where "jam" is missing.
        bases = _english_bases(word)
        if seen := [b for b in bases if b in known or (word[-1] != "s" and b + "s" in known)]:
            return root(max(seen, key=lambda base: known.get(base, 0)))
        return bases[0] if bases and word[-1] == "s" else word

    return root


def _english_bases(word: str) -> list[str]:
    """Not Snowball, which also cuts derivations, and so confounds university with universe."""
    if len(word) > 4 and word.endswith(("ies", "ied")):
        return [word[:-3] + "y", word[:-1]]
    if len(word) > 4 and word.endswith(("ses", "xes", "zes", "oes", "ches", "shes")):
        return [word[:-1], word[:-2]]
    if word[-1] == "s":
        return [word[:-1]] if len(word) > 3 and word[-2] != "s" else []
    stem = word[:-2] if word[-1] == "d" else word[:-3]
    if len(stem) < 2 or stem[-1] == "e" or set(stem).isdisjoint("aeiouy"):
        return []
    if stem[-1] == stem[-2]:
        return [stem, stem[:-1]] if len(stem) > 3 else [stem]
    return [stem + "e"] if _SHORT_VOWEL.fullmatch(stem) else [stem, stem + "e"]


def _korean(known: Totals) -> Root:
    """Many nouns end like a particle, so one is cut only if the rest is seen in another form."""
    stems = {word: found[1] for word in known if (found := _KOREAN.fullmatch(word))}
    n_forms = Counter(stems.values())

    def root(word: str) -> str:
        stem = stems.get(word, word)
        if n_forms[word] > 1:
            return word
        is_noun = n_forms[stem] + (stem in known) >= (2 if len(stem) > 1 else 3)
        return stem if is_noun or _KOREAN_CLEAR.fullmatch(word) else word

    return root


def _turkish(known: Totals) -> Root:
    """Snowball gives fatura, faturası and faturalar three stems."""
    commonest = {word.replace("ı", "i"): word for word in sorted(known, key=known.__getitem__)}

    def root(word: str) -> str:
        # People type I for İ and i for ı, but sınır and sinir are two words.
        usual = commonest[word.replace("ı", "i")]
        word = usual if usual[1:] == word[1:] or known[usual] > 3 * known[word] else word
        for end in range(max(4, len(word) - 12), len(word)):
            if _TURKISH_ENDINGS.fullmatch(word[end:]):
                hardened = word[: end - 1] + word[end - 1].translate(_TURKISH_HARD)  # ışığı, ışık
                if base := next((b for b in (word[:end], hardened) if b in known), None):
                    return root(base)
        return word

    return root


def _snowball(code: str) -> Callable[[Totals], Root]:
    import Stemmer

    try:
        stem = Stemmer.Stemmer(_NEAREST_STEMMER.get(code, code)).stemWord
    except KeyError:
        return lambda _: str

    def root(word: str) -> str:
        cut = stem(word)
        return word.rstrip("sx") if code in _ROMANCE and len(cut) < 5 else cut

    return lambda _: root


_RULES: dict[str, Callable[[Totals], Root]] = {"en": _english, "ko": _korean, "tr": _turkish}
