"""Building the model that a run trains."""

import logging
from dataclasses import replace
from functools import reduce

from torch import nn

from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import direction_of, folder_fingerprints, offered_directions
from nodemt_cli.data.language import Language
from nodemt_cli.data.routes import Route, tags_for
from nodemt_cli.data.seen_pairs import SeenPairs
from nodemt_cli.data.shortlist import Shortlist
from nodemt_cli.model.checkpoint import (
    difference,
    stored_languages,
    stored_routes,
    stored_seen_pairs,
    stored_shortlist,
)
from nodemt_cli.model.translation_model import TranslationModel
from nodemt_cli.training.parallel.replicas import Replicas
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.setup.checks import check_resumable
from nodemt_cli.training.setup.finetuning import with_wider_profile
from nodemt_cli.training.setup.initialisation import initialise_from_counts
from nodemt_cli.training.setup.size_limit import limiting_model_size
from nodemt_cli.training.setup.transfer import child_of
from nodemt_cli.training.start import Finetune, Fresh, Resume, Start, Transfer

logger = logging.getLogger(__name__)


def build_model(recipe: Recipe, start: Start, corpus: Corpus, replicas: Replicas) -> TranslationModel:
    """Return the model on its device, with its first weights and with what it records of the corpus."""
    options = recipe.training
    match start:
        case Fresh():
            model = _new_model(recipe, corpus)
        case Transfer():
            model = _child_model(recipe, start, corpus)
        case Finetune():
            model = _finetuned_model(recipe, start, corpus)
        case Resume():
            model = _resumed_model(recipe, start, corpus)
    model.network.to(replicas.device)
    plain_sgd = options.optimizer == "sgd" and not (
        options.clip_norm or options.weight_decay or options.momentum
    )
    if plain_sgd and replicas.size == options.workers == 1 and replicas.device.type == "cpu":
        _use_sparse_tables(model)
    learns_copying = bool(options.augment and model.network.pointer)
    return replace(model, copies_placeholders=model.copies_placeholders or learns_copying)


def load_original(start: Start, replicas: Replicas) -> TranslationModel | None:
    """Return the model from which a fine-tuning run began, with the weights that it had then."""
    if isinstance(start, Fresh | Transfer):
        return None
    record = start.record if isinstance(start, Finetune) else start.record["training"]["original"]
    if not record:
        return None
    original = TranslationModel.from_record(record, start.path)
    original.network.to(replicas.device)
    return original


def _new_model(recipe: Recipe, corpus: Corpus) -> TranslationModel:
    model, options = _build(recipe, corpus.profiled_languages()), recipe.training
    if options.param_init is not None:
        for parameter in model.network.parameters():
            nn.init.uniform_(parameter, -options.param_init, options.param_init)
    if options.corpus_init:
        initialise_from_counts(model.network, corpus)
    return _describing(model, corpus)


def _child_model(recipe: Recipe, start: Transfer, corpus: Corpus) -> TranslationModel:
    parent = _loaded(_build(recipe, stored_languages(start.record)), start)
    return _describing(child_of(parent, corpus), corpus)


def _describing(model: TranslationModel, corpus: Corpus) -> TranslationModel:
    """Add what a model records of the corpus that it first learns."""
    shortlists = (Shortlist.learn(one, model.source, model.target) for one in offered_directions(corpus))
    shortlist = reduce(Shortlist.joined, shortlists)
    return replace(model, shortlist=shortlist, seen_pairs=SeenPairs.of(corpus), routes=_routes(corpus))


def _routes(corpus: Corpus) -> tuple[Route, ...]:
    offered, routes = offered_directions(corpus), []
    if len(offered) == 1 and not tags_for(corpus.source, corpus.target.code):
        return ()
    for one in offered:
        source, target = one.profiled_languages()
        tags, data = tuple(tags_for(source, target.code)), tuple(folder_fingerprints(one.fingerprint))
        routes.append(Route(direction_of(one), tags, source.profile, target.profile, data))
    return tuple(routes)


def _finetuned_model(recipe: Recipe, start: Finetune, corpus: Corpus) -> TranslationModel:
    model = _loaded(_build(recipe, stored_languages(start.record)), start)
    if cause := difference(start.record, model.to_record()):
        logger.warning("The weights of %s fit, but it was trained with %s.", start.path, cause)
    # The new data alone would give a poor shortlist, so a model that had none gets none.
    old, seen = model.shortlist, SeenPairs.of(corpus)
    source, target = corpus.unmixed().profiled_languages()
    source, target = (
        with_wider_profile(model.source, source.profile),
        with_wider_profile(model.target, target.profile),
    )
    routes = (
        replace(one, source_profile=source.profile, target_profile=target.profile) for one in model.routes
    )
    return replace(
        model,
        source=source,
        target=target,
        routes=tuple(routes),
        shortlist=old and Shortlist.learn(corpus, model.source, model.target).joined(old),
        seen_pairs=seen.joined(model.seen_pairs) if model.seen_pairs else seen,
    )


def _resumed_model(recipe: Recipe, start: Resume, corpus: Corpus) -> TranslationModel:
    finetunes = recipe.training.finetune_from_model
    model = _build(recipe, stored_languages(start.record) if finetunes else corpus.profiled_languages())
    check_resumable(recipe.training, start, replace(model, routes=stored_routes(start.record)), corpus)
    model = _loaded(model, start)
    if not (model.shortlist or finetunes):
        model = replace(model, shortlist=Shortlist.learn(corpus, model.source, model.target))
    return replace(model, seen_pairs=model.seen_pairs or SeenPairs.of(corpus))


def _build(recipe: Recipe, languages: tuple[Language, Language]) -> TranslationModel:
    with limiting_model_size(recipe.model):
        return TranslationModel.build(recipe.arch, recipe.model, *languages)


def _loaded(model: TranslationModel, start: Finetune | Resume) -> TranslationModel:
    model.load_weights(start.record, start.path)
    return replace(
        model,
        shortlist=stored_shortlist(start.record, start.path),
        seen_pairs=stored_seen_pairs(start.record),
        routes=stored_routes(start.record),
        copies_placeholders=start.record["copies_placeholders"],
    )


def _use_sparse_tables(model: TranslationModel) -> None:
    """Skip the gradient of the rows that a batch does not read, since plain SGD leaves those unchanged."""
    for module in model.network.modules():
        if isinstance(module, nn.Embedding) and module.weight is not model.network.output.weight:
            module.sparse = True
