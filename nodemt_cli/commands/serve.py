"""nodemt serve"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from nodemt_cli.commands.decoding import DEFAULT_PATH, PATH_HELP, load_backend, unused_for_text
from nodemt_cli.core.config import Unused
from nodemt_cli.core.errors import import_extra
from nodemt_cli.core.options import MachineOptions, option
from nodemt_cli.data.routes import matching_routes
from nodemt_cli.decoding.backend import Backend
from nodemt_cli.serving.options import ServerOptions
from nodemt_cli.translation.options import TranslationOptions
from nodemt_cli.translation.translator import Translator

COMMON_OPTIONS = (
    "host",
    "port",
    "api_key",
    "allow_origin",
    "max_characters",
    "max_upload_mb",
    "path",
    "beam",
    "protect",
    "glossary",
    "memory",
    "device",
    "threads",
    "user_dir",
)


@dataclass(frozen=True)
class ServeOptions(ServerOptions):
    """Models"""

    path: tuple[str, ...] = option((DEFAULT_PATH,), f"{PATH_HELP} Repeat it for more directions.")


def unused_options(options: ServeOptions, search: TranslationOptions, machine: MachineOptions) -> Unused:
    return unused_for_text(search)


def run(options: ServeOptions, search: TranslationOptions, machine: MachineOptions) -> None:
    """Serve translations over HTTP, with LibreTranslate's API and a web page."""
    for module in ("fastapi", "uvicorn", "python_multipart", "py3langid"):
        import_extra(module, "serve")
    from nodemt_cli.serving.server import listen, serve

    with listen(options) as listener:
        search = replace(search, nbest=1, print_alignment=False)
        backends = [load_backend(path, search, machine) for path in options.path]
        translators = [translator for backend in backends for translator in _translators(backend, search)]
        serve(translators, options, listener, min(backend.parallel_searches for backend in backends))


def _translators(backend: Backend, search: TranslationOptions) -> Iterator[Translator]:
    """Yield a translator for each of a model's directions, or for those that -s and -t choose."""
    for route in matching_routes(backend, search.source_lang, search.target_lang):
        chosen = replace(search, source_lang=route.direction.source, target_lang=route.direction.target)
        yield Translator(backend.with_options(chosen), chosen)
