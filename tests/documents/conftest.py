import pytest
from scripted import ScriptedBackend, translator_for, word_by_word

from nodemt_cli.decoding.backend import Hypothesis
from nodemt_cli.documents import Document, Job
from nodemt_cli.documents.segments import TOKEN
from nodemt_cli.text.languages import Direction
from nodemt_cli.translation.request import Translation


def run_job(content, name, format, direction, translate_requests):
    """Return the job, with the translated document as its `result`. Text gives text, and bytes give bytes."""
    is_text = isinstance(content, str)
    job = Job(Document(content.encode() if is_text else content, name, format), direction)
    while requests := job.requests():
        job.accept(translate_requests(requests))
    job.result = job.render().decode() if is_text else job.render()
    return job


@pytest.fixture(scope="session")
def translate():
    """Translate a document through the real translator, over a scripted model."""
    translator = translator_for(ScriptedBackend())

    def translate(format, content, script=word_by_word, target="en", name="file"):
        translator.backend.script = script
        return run_job(content, name, format, Direction("es", target), translator.translate).result

    return translate


def capitals(request):
    parts = TOKEN.split(request.text)
    return "".join(part if n % 2 else part.upper() for n, part in enumerate(parts))


@pytest.fixture(scope="session")
def rewrite():
    """Run a job in which `answer` stands for the whole translator. By default, text comes out in capitals."""

    def rewrite(format, content, answer=capitals, source="es", target="en", name="file"):
        def translate_requests(requests):
            return [
                Translation(request.text, [], [Hypothesis(answer(request), [], 0, [])])
                for request in requests
            ]

        return run_job(content, name, format, Direction(source, target), translate_requests)

    return rewrite
