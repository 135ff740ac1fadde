"""Measuring the corpus and the device, which a plan fits the run to."""

import math
import time

import torch
from torch import nn

from nodemt_cli.architectures import ARCHITECTURES
from nodemt_cli.architectures.registry import Resources
from nodemt_cli.core.devices import free_memory, has_fast_bf16, mixed_precision, tuned_for_a_while
from nodemt_cli.data.corpus import Corpus
from nodemt_cli.data.joining import offered_directions
from nodemt_cli.training.batches.weights import given_weights, tokens_by_part
from nodemt_cli.training.parallel.replicas import Replicas
from nodemt_cli.training.parallel.workers import can_fork
from nodemt_cli.training.recipe import Recipe
from nodemt_cli.training.start import Resume, Start

SENTENCE_TOKENS, CPU_SENTENCES, GPU_SENTENCES = 15, 25, 400  # of the batch that is timed
TRAINING_SHARE = 0.75  # of that speed, with the pointer, the optimiser, loading and validation
SPEED_UNIT = 5000  # speeds are rounded to this times a power of √2, so that noise seldom changes a plan
USEFUL_CORES, BF16_GAIN = 4, 1.5  # on the CPU


def measure_resources(recipe: Recipe, start: Start, corpus: Corpus, replicas: Replicas) -> Resources:
    """Measure what a plan needs. A resumed run keeps its recorded speed and memory, and so its plan."""
    options, device, train = recipe.training, replicas.device, corpus.splits["train"]
    if isinstance(start, Resume):
        speed, memory = (start.record["training"]["device"][key] for key in ("speed", "memory"))
    else:
        speed, memory = None, free_memory(device)
    # A run that is limited by updates or epochs alone must not depend on a timing.
    is_timed = options.max_minutes or not options.has_limit
    if is_timed and ARCHITECTURES.get(recipe.arch).plan and not (speed or start.fine_tunes):
        speed = measure_speed(device)
    longer = max(train.source, train.target, key=lambda side: len(side.ids))
    validated = [one for one in offered_directions(corpus) if "valid" in one.splits]
    return Resources(
        tokens=max(1, round(tokens_by_part(corpus, longer) @ given_weights(corpus, corpus.parts, options))),
        cores=torch.get_num_threads() if device.type == "cpu" else 1,
        bf16=has_fast_bf16(device),
        gpu=device.type != "cpu",
        speed=speed,
        memory=memory,
        pair_tokens=float(train.target.lengths.mean()) + 1,
        can_fork=replicas.size == 1 and can_fork(),
        valid_tokens=sum(len(one.splits["valid"].target.ids) for one in validated),
    )


def measure_speed(device: torch.device) -> float:
    """Estimate the tokens a second at which the default model's smallest size trains on a device."""
    if device.type == "cpu":
        gain = min(torch.get_num_threads(), USEFUL_CORES) * (BF16_GAIN if has_fast_bf16(device) else 1)
        with tuned_for_a_while(threads=1):
            speed = CPU_SENTENCES * SENTENCE_TOKENS / _time_a_batch(device, CPU_SENTENCES)
    else:
        with mixed_precision(device, has_fast_bf16(device)):
            gain, speed = 1, GPU_SENTENCES * SENTENCE_TOKENS / _time_a_batch(device, GPU_SENTENCES)
    return gain * SPEED_UNIT * 2 ** (round(2 * math.log2(TRAINING_SHARE * speed / SPEED_UNIT)) / 2)


def _time_a_batch(device: torch.device, sentences: int) -> float:
    """Return the shortest of a few forward and backward passes through a Transformer of that size."""
    clock = time.thread_time if device.type == "cpu" else time.perf_counter  # other programs do not count
    with torch.random.fork_rng(devices=[]):
        layers = [nn.TransformerEncoderLayer(128, 2, 256, dropout=0, batch_first=True) for _ in range(6)]
        network = nn.Sequential(*layers, nn.Linear(128, 2500), nn.LogSoftmax(dim=2)).to(device)
        vectors = torch.randn(sentences, SENTENCE_TOKENS, 128).to(device)
    seconds = []
    for _ in range(4):
        began = clock()
        loss = network(vectors).mean()
        loss.backward()
        loss.item()  # this waits for the device
        seconds.append(clock() - began)
    return max(min(seconds), 1e-3)
