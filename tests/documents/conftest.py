import pytest
from scripted import ScriptedBackend, translator_for, word_by_word

from nodemt_cli.documents import Document, Job
from nodemt_cli.text.languages import Direction


@pytest.fixture(scope="session")
def translate():
    """Translate a document through the real translator. Text gives text, and bytes give bytes."""
    translator = translator_for(ScriptedBackend())

    def translate(format, content, script=word_by_word, target="en"):
        is_text = isinstance(content, str)
        job = Job(Document(content.encode() if is_text else content, "file", format), Direction("es", target))
        translator.backend.script = script
        while requests := job.requests():
            job.accept(translator.translate(requests))
        return job.render().decode() if is_text else job.render()

    return translate
