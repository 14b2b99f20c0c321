"""What recall knows about English beyond its stemmer."""

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are as at be because been before being both but by can could
    did do does doing done during each few for from had has have having he her here hers herself him himself
    his how i if in into is it its itself just many may me might more most much must my myself no nor not of
    off on once only or other our ours ourselves out over own same shall she should so some such than that the
    their theirs them themselves then there these they this those through to too under until up us very was we
    were what when where whether which while who whom whose why will with would you your yours yourself
    """.split()  # noqa: SIM905
)

# Forms that no suffix rule reaches, and the short spellings that programmers use.
_FORMS = """
    become became; begin began begun; break broke broken; bring brought; build built; buy bought;
    catch caught; choose chose chosen; come came; deal dealt; draw drew drawn; drink drank;
    drive drove driven; eat ate eaten; fall fell fallen; feed fed; feel felt; fight fought; find found;
    fly flew flown; forget forgot forgotten; freeze froze frozen; get got gotten; give gave given;
    go went gone goes; grow grew grown; hang hung; hear heard; hide hid hidden; hold held; keep kept;
    know knew known; lead led; learn learnt; lend lent; lose lost; make made; mean meant; meet met;
    overwrite overwrote overwritten; pay paid; rebuild rebuilt; rewrite rewrote rewritten; ride rode ridden;
    run ran; say said; see saw seen; seek sought; sell sold; send sent; shoot shot; show shown;
    sing sang sung; sit sat; sleep slept; speak spoke spoken; spend spent; stand stood; steal stole stolen;
    stick stuck; swim swam; take took taken; teach taught; tell told; think thought; throw threw thrown;
    understand understood; wake woke; wear wore worn; win won; write wrote written; child children;
    foot feet; index indices; man men; mouse mice; person people; tooth teeth; wife wives; woman women;
    fail failure failures; decide decision decisions; database db dbs; dependency dep deps;
    directory dir dirs; environment env; javascript js; kubernetes k8s; message msg; package pkg;
    typescript ts
"""
BASE_FORMS = {form: words[0] for words in map(str.split, _FORMS.split(";")) for form in words[1:]}

MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

# How a question opens, and the words that mark a note as holding that sort of answer.
ANSWER_CUES = {
    "a time": (
        r"\b(?:^when|how long|since when|(?:what|which) (?:year|month|week|day|date|time))\b",
        r"\b(?:yesterday|today|tomorrow|tonight|ago|since|recently|last|next|weekends?|weeks?|months?|years?"
        r"|(?:mon|tues|wednes|thurs|fri|satur|sun)days?|days|hours|minutes|seconds|nightly|daily|weekly)\b",
    ),
    "a reason": (r"^why\b", r"\b(?:because|since|reason|so that|due to|caused|otherwise)\b"),
}
