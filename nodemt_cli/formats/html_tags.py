"""What each HTML element means for a sentence. Tags are classified nowhere else. Names are in lower case."""


def _names(names: str) -> frozenset[str]:
    return frozenset(names.split())


# These change the look of text, and may start or end inside a word.
STYLES = _names("b big del em font i ins mark nobr s small span strike strong sub sup u")
# A sentence runs through these.
INLINE = STYLES | _names("a abbr acronym bdi bdo button cite data dfn label output q ruby time")
# These are words of their sentence, but their content is not translated.
CODE = _names("code kbd math samp tt var")
# Several of these with no word between them are a menu or a form, not a sentence.
CONTROLS = _names("a button label")
# The text of these is the name of a picture.
ICONS = _names("mat-icon md-icon q-icon v-icon")
# These lie between the words of a sentence.
BETWEEN_WORDS = _names("img input rp rt svg wbr")
# No sentence runs across one of these.
BLOCKS = _names(
    "article blockquote br caption dd div dl dt figcaption footer h1 h2 h3 h4 h5 h6 header hr li ol option p "
    "pre section table td th title tr ul"
)
UNTRANSLATED = CODE | _names("plaintext pre rp rt script style svg textarea xmp")
VOID = _names("area base br col embed hr img input link meta source track wbr")
