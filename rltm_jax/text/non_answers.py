"""What people write to say that they have nothing to say."""

import re

LONGEST = 40  # characters
_WORDINGS = (
    "n ?a|not applicable|none|nil|null|nope|no|nothing|nada|nichts|keine|nein|rien|non|aucune?",
    "ninguno|ninguna|nenhuma?|não|niente|nessuno|niets|niks|geen|nee|nvt|ras|k a|нет|ничего",
    "(?:no|none|nothing)(?: (?:further|other|more|else|really|at all|in particular|special))*"
    "(?: (?:comments?|answer|opinion|response|idea|remarks?|suggestions?|to (?:add|say|report)))?"
    "(?: (?:at (?:this|the) (?:time|moment)|for now|comes to mind|thanks|thank you))?",
    "(?:i )?(?:do not|don t|dont) know|idk|dk|dunno|(?:i m )?not sure|unsure|not really",
    "(?:i )?(?:can t|cannot) think of any(?:thing)?|prefer not to (?:say|answer)",
    "sin comentarios?|no s[eé]|no aplica|keine (?:angabe|ahnung)|kein kommentar|weiß nicht",
    "(?:je )?ne sais pas|sans (?:commentaires?|avis|objet)|rien à (?:dire|signaler|ajouter)",
    "não sei|sem comentários?|non (?:lo )?so|nessun commento|weet (?:ik )?niet|не знаю",
)
_NON_ANSWER = re.compile("|".join(_WORDINGS))
_SIGNS = re.compile(r"[\W_]+")


def is_non_answer(text: str) -> bool:
    """True only of a whole text, whatever its case and signs."""
    if len(text) > LONGEST:
        return False
    return bool(_NON_ANSWER.fullmatch(_SIGNS.sub(" ", text.lower()).strip()))
