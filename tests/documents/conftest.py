import pytest
from scripted import make_translator, scripted, word_by_word

from nodemt_cli.decoding.batch_decoder import BatchDecoder
from nodemt_cli.documents import Document
from nodemt_cli.text.languages import Direction
from nodemt_cli.translation.request import Request


@pytest.fixture(scope="module")
def translate():
    """Through the real request path. Text in gives text out, and bytes give bytes."""
    translator = make_translator(reads_marks=True)

    def translate(format, content, script=word_by_word, target="en"):
        is_text = isinstance(content, str)
        document = Document(content.encode() if is_text else content, "file", Direction("es", target), format)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(BatchDecoder, "search", scripted(script, []))
            found = {each.source: each.text for each in translator.translate(map(Request, document.segments))}
        result = document.translated(found)
        return result.decode() if is_text else result

    return translate
