"""Which piece a reply in English chooses. Where that is left open, none.

The reply is first made plain, with `@2` for each way of saying "my piece 2". The ways of giving a
choice are then tried from the most explicit down, and the first that occurs must name one piece.
"""

import re
import unicodedata

from ludo_env.core.board import COLOURS

_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six")
_NOUN = r"(?:piece|token|pawn|counter)"
_BEFORE_NUMBER = r"(?:[ :=#(]|number(?:ed)?|no\.|nr\.?|id\b|index){0,6}"
_NUMBER = (  # One that is neither part of another, nor a distance, nor a list's label.
    r"(?<![\w.-])(\d{1,3})"
    r"(?![.,-]?\d|\w|%|: @| (?:squares?|steps?|spaces?|places?|pieces|tokens|forward|ahead)\b)"
)
_PIECE = rf"@?{_NUMBER}"
_VERB = r"(?:choose|chose|pick|select|move|play|advance|enter|use|go with|go for|bring out)"
_VERB_ING = r"(?:choosing|picking|moving|playing|advancing|entering|going with)"
_ACTION = rf"(?:(?:to )?{_VERB} |{_VERB_ING} )?"


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.MULTILINE)


# The ways of giving a choice. In each pattern, the one group is the piece's number.
_AFTER_LABEL = rf"(?: is)?\s*(?:[:=]|- )\s*\(? ?(?:i(?:'ll| will)? )?{_ACTION}{_PIECE}"
_ANSWERED = _any_of(rf"\banswer{_AFTER_LABEL}")  # "Answer: piece 2", as the prompt asks
_LABELLED = _any_of(  # "Move: piece 2"
    rf"\b(?:choice|decision|action|(?<!possible )(?<!legal )move|chosen|selected){_AFTER_LABEL}",
    rf"\b(?:answer|piece to move) is {_ACTION}{_PIECE}",
)
_ALONE = _any_of(  # "2", on a line of its own
    rf"^(?:(?:ok|okay|i think|i'd say|it's),? )*\(?{_ACTION}{_PIECE}(?:\)| \(.*)?[ .!]*$"
)
_DECIDED = _any_of(  # "I'll move piece 2"
    r"\b(?:i|we|let's|you)(?:'ll|'d|'m|'ve| will| would| should| shall| must| am| have| just| now)*"
    r"(?: (?:going|like|want|choose|decided?) to| recommend| suggest)?"
    rf" (?:{_VERB}|{_VERB_ING}|recommend|suggest|prefer) {_PIECE}",
    r"\b(?:best|better|safest|strongest|optimal|my)(?: move| choice| option| play| pick| piece)?"
    rf"(?: is| would be|:) {_ACTION}{_PIECE}",
    r"(?:@|^)(\d+) (?:is|seems|looks|would be)(?: clearly)?(?: the| my)?"
    r" (?:best|better|safest|strongest|optimal|choice|answer)\b",
)
_ORDERED = _any_of(  # "Move piece 2", "Piece 2, because"
    rf"(?:^|[.!,;] |\b(?:so|therefore) ){_VERB} {_PIECE}",
    r"\b(?:so|therefore|thus|hence),? @(\d+)[.!]?$",
    rf"^{_PIECE}(?:[.!]?$|[ ,]*(?:because|since|as|to|please)\b)",
    r"^@(\d+)[.!] ",
    r"@(\d+) instead(?! of)",
)
_MENTIONED = _any_of(r"@(\d+)", rf"\A{_NUMBER}(?=(?:,| -) .*\Z|\. [^.\n]*\.?\Z)")

# What takes a choice back, or keeps a mention from being one.
_CORRECTION = _any_of(
    r"(?:^|(?<=[.!?,-] )|(?<=\.\.\.))(?:but |oh,? |hmm+,? )?"
    r"(?:wait|actually|no(?=[,.!]| wait)|sorry(?! for)|correction|on second thoughts?|i meant?)\b"
    r"[ ,.!:]*",
    r"\bfinal (?=answer|choice|decision|move)",
)
_SUPPOSED_BEFORE = _any_of(r"\b(?:if|unless|suppose|whether|either|next turn|later|usually)\b")
_DENIED_BEFORE = _any_of(
    r"n't\b|\b(?:not|cannot|never|avoid|neither|nor|except|than|instead of|anything but)\b",
    r"\b(?:could|can|may|might|maybe|perhaps|between)\b",
)
_DENIED_AFTER = _any_of(
    r"[,.]?\s?(?:or|/|&) ?(?:maybe |perhaps )?@?\d",
    r"(?:,| and) @?\d(?: ?[,.!]| or| and|$)",
    r"(?:(?! (?:because|since|so|to [a-z]+|-) )[^.!,;\n])*(?:\?|next turn|later)",
    r" (?:is|would be|seems|looks) (?:a |the |too )?(?:bad|wors[et]|risky|mistake)",
    r" (?:cannot|\w+n't|\w+ not)\b",
)
_FIRM_BEFORE = _any_of(r"\b(?:answer|choice|choose|pick|select|will)\b|'ll\b")
_CONTRAST_AFTER = _any_of(r"[^.!\n]*(?:[.!]\s)?\b(?:but|however|though|yet)\b")
_DOUBTING = _any_of(
    r"\b(?:analy[sz]|consider|look at|think about|example|option|bad|wors[et]|risky|mistake)",
    r"\b(?:blunder|stay|keep|wait|leave @|illegal|blocked|stuck|in danger|at risk)",
    r"@\d is (?:in|on|home|\d+)\b",  # It only repeats the board.
)
_MOVES_ANOTHER = _any_of(rf"\b{_VERB} (?:the|my|an?|another)\b")
_CONTEXT = 300  # How many characters around a mention can qualify it.


def named_piece(reply: str, colour: str) -> int | None:
    """The number of the piece that `colour`'s reply settles on, whether or not it can move."""
    text = _plain(reply, colour)
    corrections = list(_CORRECTION.finditer(text))
    if not corrections:
        return _chosen(text)
    before, after = text[: corrections[-1].start()], text[corrections[-1].end() :]
    if (revised := _stated(after)) is not None:
        return revised
    # It hesitates and makes no new choice, so the old one stands only if it is named again.
    return piece if (piece := _chosen(before)) == _only_mention(after) else None


def _chosen(text: str) -> int | None:
    piece = _stated(text)
    return _only_mention(text) if piece is None else piece


def _stated(text: str) -> int | None:
    # A number on a line of its own may be a heading, unless it ends the reply.
    alone = [_ALONE] if _ALONE.match(text.rpartition("\n")[2]) else []
    for pattern in (_ANSWERED, _LABELLED, *alone, _DECIDED, _ORDERED):
        if pieces := {_number(found) for found in pattern.finditer(text) if _is_meant(found)}:
            return pieces.pop() if len(pieces) == 1 else None
    return None


def _only_mention(text: str) -> int | None:
    """The piece of a reply that gives no choice in so many words, but speaks of just one."""
    mentions = [
        found
        for found in _MENTIONED.finditer(text)
        if not _sentence_before(found).endswith(("not @", "rather than @", "instead of @"))
    ]
    if len(set(map(_number, mentions))) != 1 or not all(map(_is_meant, mentions)):
        return None
    before, after = text[: mentions[0].end()], text[mentions[0].end() :]
    if _DOUBTING.search(before + re.split(r"[.,;\n]", after)[0]) or _MOVES_ANOTHER.search(after):
        return None
    return _number(mentions[0])


def _number(found: re.Match[str]) -> int:
    return int(found[found.lastindex or 0][:9])


def _sentence_before(found: re.Match[str]) -> str:
    start = found.start(found.lastindex or 0)
    return re.split(r"[.!?\n]", found.string[max(start - _CONTEXT, 0) : start])[-1]


def _is_meant(found: re.Match[str]) -> bool:
    """False for a piece that is supposed, ruled out, asked about, or one of several."""
    sentence, end = _sentence_before(found), found.end(found.lastindex or 0)
    clause = re.split(r"[,;]|(?<!anything) (?:but|so) ", sentence)[-1]
    after = found.string[end : end + _CONTEXT]
    if found.re is _ANSWERED:  # What led up to it was only reasoning.
        return not _DENIED_AFTER.match(after)
    return not (
        _SUPPOSED_BEFORE.search(sentence)
        or _DENIED_BEFORE.search(clause)
        or _DENIED_AFTER.match(after)
        or (_CONTRAST_AFTER.match(after) and not _FIRM_BEFORE.search(clause))
    )


def _plain(reply: str, colour: str) -> str:
    """Lower case, with no markup, no numbers for rivals' pieces, and `@` before our own."""
    text = unicodedata.normalize("NFKC", reply).lower().replace("\r\n", "\n")
    text = text.translate(str.maketrans("\u2019\u2013\u2014\u2212", "'---"))
    # A model's thoughts are no answer, least of all when they were cut short.
    text = re.split(r"<think(?:ing)?>", re.split(r"</think(?:ing)?>", text)[-1])[0]
    rival = f"(?:{'|'.join(sorted(set(COLOURS) - {colour}))}|opponent|opposing|rival|enemy|their)"
    steps = [
        (rf"\\boxed|<answer>|\[answer\]|[\"']{_NOUN}\w*[\"'] ?:", "\nanswer: "),
        (r"\\text\w*|</?\w+>|```\w*|[*_`$\"{}\[\]\\@\u201c\u201d]|(?<!\w)'|'(?!\w)", " "),
        (r"[^\S\n]+", " "),
        (r"^[ #>]*(?:- )?| $| (?=[.,:!?])", ""),
        (rf"\b(?:{_NOUN}|p)(?=\d)", "piece "),
    ]
    for number, word in enumerate(_NUMBER_WORDS):
        steps += [
            (rf"({_NOUN} |number ){word}\b", rf"\g<1>{number}"),
            (rf"(^|: |choose |pick ){word}(?=[.!]?$)", rf"\g<1>{number}"),
        ]
    steps += [
        (rf"\b{rival}(?:'?s|(?: will)? moves?)? (?:{_NOUN}{_BEFORE_NUMBER})?\d+", "a rival"),
        (rf"{_NOUN}{_BEFORE_NUMBER}\d+ (?:of|belonging to) (?:the |my )?{rival}", "a rival"),
        (rf"\b(captur\w+ ){_NOUN}{_BEFORE_NUMBER}\d+", r"\1a rival"),
        (rf"\b{colour}( will| should)? moves?\b", r"i\1 move"),
        (rf"(?:\b{_NOUN}s?{_BEFORE_NUMBER}|#|\b(?:number|my|{colour}) )(?=\d)", "@"),
        (rf"\b(?:(?:my|our|your|the|own|{colour}(?:'s)?) ){{1,3}}@", "@"),
    ]
    for pattern, replacement in steps:
        text = re.sub(pattern, replacement, text, flags=re.MULTILINE)
    return text.strip()
