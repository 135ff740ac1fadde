"""The architectures again, as plain arithmetic over a state dict, one sentence at a time.

Paper 1 is "Neural ODEs for Machine Translation" (De Alba and Stronov), and paper 2 is "Seq2Seq Model for
Machine Translation" (Zhang). Nothing here comes from nodemt or torch.nn, so a fault there cannot cancel out.
"""

from functools import partial

import torch
from torch import cat, relu, sigmoid, stack, tanh

PAD, BOS, EOS, UNK = MARKS = ["<pad>", "<s>", "</s>", "<unk>"]


def part(weights, name):
    """The weights under a name, without it."""
    return {key.removeprefix(f"{name}."): w for key, w in weights.items() if key.startswith(f"{name}.")}


def index(vocabulary, token):
    return vocabulary.tokens.index(token if token in vocabulary.tokens else UNK)


def project(weights, name, x):
    return x @ weights[f"{name}.weight"].T


def affine(weights, name, x):
    return project(weights, name, x) + weights[f"{name}.bias"]


class Model:
    """Sentences are lists of words. A subclass gives `features`, one row for each word that is read."""

    output = staticmethod(project)

    def __init__(self, weights, source, target):
        self.weights = {name: weight.detach().clone().requires_grad_() for name, weight in weights.items()}
        self.languages = {"source": source, "target": target}

    def look_up(self, side, words):
        rows = [index(self.languages[side].words, word) for word in words]
        return self.weights[f"{side}_words.table.weight"][rows]

    def log_probs(self, source, target):
        """Of every word, after the start mark and after each word of the target."""
        features = self.features([*source, EOS], [BOS, *target])
        return self.output(self.weights, "output", features).log_softmax(dim=1)

    def nll(self, source, target):
        """Of each word of the target, and of its end mark."""
        right = [index(self.languages["target"].words, word) for word in [*target, EOS]]
        return -self.log_probs(source, target)[range(len(right)), right]

    def gradients(self, loss):
        gradients = torch.autograd.grad(loss, list(self.weights.values()), materialize_grads=True)
        return dict(zip(self.weights, gradients, strict=True))


# Recurrent layers. A state is (h,) for a GRU and (h, c) for an LSTM.


def gru(weights, layer, x, state):
    (h,) = state
    reset_x, update_x, new_x = (weights[f"weight_ih_{layer}"] @ x + weights[f"bias_ih_{layer}"]).chunk(3)
    reset_h, update_h, new_h = (weights[f"weight_hh_{layer}"] @ h + weights[f"bias_hh_{layer}"]).chunk(3)
    update = sigmoid(update_x + update_h)
    return (update * h + (1 - update) * tanh(new_x + sigmoid(reset_x + reset_h) * new_h),)


def lstm_gates(c, write, forget, candidate, show):
    c = sigmoid(forget) * c + sigmoid(write) * tanh(candidate)
    return sigmoid(show) * tanh(c), c


def lstm(weights, layer, x, state):
    h, c = state
    gates = weights[f"weight_ih_{layer}"] @ x + weights[f"weight_hh_{layer}"] @ h
    return lstm_gates(c, *(gates + weights[f"bias_ih_{layer}"] + weights[f"bias_hh_{layer}"]).chunk(4))


def one_way(cell, weights, layer, vectors):
    """Every position's h, and the last state."""
    zero = torch.zeros(weights[f"weight_hh_{layer}"].size(1))
    state, outputs = (zero, zero) if cell is lstm else (zero,), []
    for x in vectors:
        state = cell(weights, layer, x, state)
        outputs.append(state[0])
    return stack(outputs), state


def both_ways(weights, layer, vectors):
    forward, (h, c) = one_way(lstm, weights, layer, vectors)
    backward, (back_h, back_c) = one_way(lstm, weights, f"{layer}_reverse", vectors.flip(0))
    return cat([forward, backward.flip(0)], dim=1), (cat([h, back_h]), cat([c, back_c]))


# Paper 1

# For each stage, the weights of the earlier slopes; then those of all slopes. rk4 is the 3/8 rule.
TABLEAUX = {
    "euler": ([[]], [1]),
    "midpoint": ([[], [1 / 2]], [0, 1]),
    "heun3": ([[], [1 / 3], [0, 2 / 3]], [1 / 4, 0, 3 / 4]),
    "rk4": ([[], [1 / 3], [-1 / 3, 1], [1, -1, 1]], [1 / 8, 3 / 8, 3 / 8, 1 / 8]),
}


def runge_kutta(field, x, solver, steps):
    """h(1), and the integral of the squared field along the way."""

    def mean(shares, values):
        return sum(share * value for share, value in zip(shares, values, strict=True))

    (stages, shares), energy = TABLEAUX[solver], 0
    for step in range(steps):
        slopes = []
        for stage in stages:
            slopes.append(field((step + sum(stage)) / steps, x + mean(stage, slopes) / steps))
        x = x + mean(shares, slopes) / steps
        energy = energy + mean(shares, [slope**2 for slope in slopes]) / steps
    return x, energy


def vanilla(weights, t, x):
    a = relu(affine(weights, "first", x))
    return x + relu(affine(weights, "second", a)) + a


def t_baseline(weights, t, x):
    """The paper's clamp to ±2.5 does nothing between 0 and 1."""
    a = relu(t * affine(weights, "first", x))
    return x + relu(t * affine(weights, "second", a)) + t * a


def t_concat(weights, t, x):
    times = torch.full((len(x), 1), t)
    a = relu(affine(weights, "first", cat([times, relu(x)], dim=1)))
    return x + affine(weights, "second", cat([times, a], dim=1))


def highway(weights, x):
    gate = sigmoid(affine(weights, "gate", x))
    return gate * relu(affine(weights, "projection", x)) + (1 - gate) * x


def spelling(language, word):
    """At most 21 character ids, with the marks. A mark stands alone for itself."""
    characters = [word] if word in MARKS else [BOS, *word[:19], EOS]
    return [index(language.characters, character) for character in characters]


class Paper1(Model):
    """With no field, the block is a highway layer."""

    def __init__(self, *model, field=None, ode_solver="rk4", ode_steps=2):
        super().__init__(*model)
        self.field, self.solver, self.steps = field, ode_solver, ode_steps

    def cnn(self, side, word):
        weights, ids = part(self.weights, f"{side}_words.cnn"), spelling(self.languages[side], word)
        table = weights["embedding.weight"]
        padding = table[MARKS.index(PAD)].detach().expand(21 - len(ids), -1)  # it is never trained
        characters = cat([table[ids], padding])
        starts = range(min(len(ids), 21 - 5 + 1))  # no window holds only padding
        windows = stack([characters[start : start + 5].flatten() for start in starts])
        return relu(affine(weights, "convolution", windows)).amax(dim=0)

    def block(self, side, words):
        """The words' vectors, and their kinetic energy."""
        weights = part(self.weights, f"{side}_words.block")
        x = stack([self.cnn(side, word) for word in words])
        if self.field is None:
            return highway(weights, x), None
        return runge_kutta(partial(self.field, part(weights, "field")), x, self.solver, self.steps)

    def features(self, source, read, source_dropout=1, target_dropout=1, output_dropout=None):
        """The combined outputs. Each dropout is a scaled mask, with a row for each position."""
        vectors = source_dropout * self.block("source", source)[0]
        memory, (h, c) = both_ways(part(self.weights, "encoder.rnn"), "l0", vectors)
        weights = part(self.weights, "decoder")
        h, c = project(weights, "start_hidden", h), project(weights, "start_cell", c)
        combine = cat([weights["values.weight"], weights["combine.weight"]], dim=1)
        outputs = [torch.zeros_like(h)]
        for position, word in enumerate(target_dropout * self.block("target", read)[0]):
            gates = affine(weights, "word_gates", word) + project(weights, "feed_gates", outputs[-1])
            forget, write, show, candidate = (gates + project(weights, "hidden_gates", h)).chunk(4)
            h, c = lstm_gates(c, write, forget, candidate, show)
            context = (project(weights, "keys", memory) @ h).softmax(dim=0) @ memory
            output = tanh(combine @ cat([context, h]))
            outputs.append(output if output_dropout is None else output_dropout[position] * output)
        return stack(outputs[1:])

    def next_character(self, character, state):
        """The character decoder's log-probabilities, and its new state."""
        x = self.weights["speller.embedding.weight"][character]
        state = lstm(part(self.weights, "speller.lstm"), "l0", x, state)
        return affine(self.weights, "speller.output", state[0]).log_softmax(dim=0), state

    def spelling_nll(self, source, target):
        """Of each word of the target."""
        losses = torch.zeros(len(target))
        features = self.features([*source, EOS], [BOS, *target])
        for position, word in enumerate(target):
            ids, state = spelling(self.languages["target"], word), (features[position], features[position])
            for read, written in zip(ids[:-1], ids[1:], strict=True):
                log_probs, state = self.next_character(read, state)
                losses[position] -= log_probs[written]
        return losses

    def spell(self, feature):
        """Greedily: between 1 and 21 characters, none of them a mark."""
        characters = self.languages["target"].characters.tokens
        word, latest, state = "", BOS, (feature, feature)
        while len(word) < 21:
            log_probs, state = self.next_character(characters.index(latest), state)
            ranked = [characters[i] for i in log_probs.argsort(descending=True)]
            latest = next(token for token in ranked if token not in MARKS or (token == EOS and word))
            if latest == EOS:
                break
            word += latest
        return word


# What the Transformers share


def with_positions(x):
    """Scaled embeddings plus the sinusoids of "Attention Is All You Need"."""
    length, dim = x.shape
    columns = torch.arange(dim)
    angles = torch.arange(length)[:, None] / 10_000 ** (2 * (columns // 2) / dim)
    return x * dim**0.5 + torch.where(columns % 2 == 0, angles.sin(), angles.cos())


def norm(weights, name, x):
    x = x - x.mean(dim=1, keepdim=True)
    x = x / (x.square().mean(dim=1, keepdim=True) + 1e-5).sqrt()
    return x * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def attention(queries, keys, values, heads, causal=False):
    results = []
    for query, key, value in zip(*(x.chunk(heads, dim=1) for x in (queries, keys, values)), strict=True):
        scores = query @ key.T / query.size(1) ** 0.5
        if causal:
            scores = scores + torch.full_like(scores, -torch.inf).triu(1)
        results.append(scores.softmax(dim=1) @ value)
    return cat(results, dim=1)


# Paper 2


class Paper2(Model):
    """Models A, B, D and E. The others differ only in `encode`."""

    output = staticmethod(affine)

    def __init__(self, *model, cell=gru, attends=False, layers=1):
        super().__init__(*model)
        self.cell, self.attends, self.layers = cell, attends, layers

    def encode(self, source):
        """The memory, and a start state for each layer of the decoder."""
        x, states = self.look_up("source", source), []
        for layer in range(self.layers):
            x, state = one_way(self.cell, part(self.weights, "encoder.rnn"), f"l{layer}", x)
            states.append(state)
        return x, states

    def features(self, source, read):
        (memory, states), weights, outputs = self.encode(source), part(self.weights, "decoder.rnn"), []
        for x in relu(self.look_up("target", read)):
            if self.attends:
                x = cat([x, (memory @ states[-1][0]).softmax(dim=0) @ memory])
            for layer in range(self.layers):
                states[layer] = self.cell(weights, f"l{layer}", x, states[layer])
                x = states[layer][0]
            outputs.append(x)
        return stack(outputs)


class BiLstmToGru(Paper2):
    def encode(self, source):
        x, states = self.look_up("source", source), []
        for layer in range(self.layers):
            x, (h, _) = both_ways(part(self.weights, "encoder.rnn"), f"l{layer}", x)
            states.append((h,))
        return x, states


class TransformerToGru(Paper2):
    def __init__(self, *model, pooling, attend_padding=False, layers=1):
        super().__init__(*model, layers=layers)
        self.pooling, self.attend_padding = pooling, attend_padding

    def encode(self, source):
        padding = [PAD] * (15 - len(source)) if self.attend_padding else []
        x = with_positions(self.look_up("source", source + padding))
        for layer in range(self.layers):
            weights = part(self.weights, f"encoder.layers.{layer}")
            joined = x @ weights["self_attn.in_proj_weight"].T + weights["self_attn.in_proj_bias"]
            attended = attention(*joined.chunk(3, dim=1), heads=4)
            x = norm(weights, "norm1", x + affine(weights, "self_attn.out_proj", attended))
            x = norm(weights, "norm2", x + affine(weights, "linear2", relu(affine(weights, "linear1", x))))
        return x, [(self.pool(x),)] * self.layers

    def pool(self, x):
        if self.pooling == "conv":
            weights = part(self.weights, "decoder.bridge.convolution")
            return weights["weight"].view(15)[: len(x)] @ x + weights["bias"]
        return {"mean": x.mean(dim=0), "last": x[-1], "max": x.amax(dim=0)}[self.pooling]


# Beyond the papers


class Transformer(Model):
    """Pre-norm. The integrators are those of "ODE Transformer" (Li et al., 2022)."""

    def __init__(self, *model, encoder_integrator="euler", layers=2, heads=2):
        super().__init__(*model)
        self.integrator, self.layers, self.heads = encoder_integrator, layers, heads
        self.weights["output.weight"] = self.weights["target_words.table.weight"]

    def self_attention(self, weights, x, causal=False):
        joined = project(weights, "attention.into", norm(weights, "attention.norm", x))
        return project(weights, "attention.out", attention(*joined.chunk(3, dim=1), self.heads, causal))

    def cross_attention(self, weights, x, memory):
        queries = project(weights, "cross.into", norm(weights, "cross.norm", x))
        keys, values = project(weights, "cross.memory", memory).chunk(2, dim=1)
        return project(weights, "cross.out", attention(queries, keys, values, self.heads))

    def feed_forward(self, weights, x):
        hidden = relu(project(weights, "feed_forward.into", norm(weights, "feed_forward.norm", x)))
        return project(weights, "feed_forward.out", hidden)

    def encoder_layer(self, weights, y):
        def f(y):
            attended = self.self_attention(weights, y)
            return attended + self.feed_forward(weights, y + attended)

        f1 = f(y)
        match self.integrator:
            case "euler":
                return y + f1
            case "rk2":
                return y + (f1 + f(y + f1)) / 2
            case "rk2-gated":
                f2 = f(y + f1)
                gate = sigmoid(affine(weights, "gate", cat([f1, f2], dim=1)))
                return y + gate * f1 + (1 - gate) * f2
            case "rk4":
                f2 = f(y + f1 / 2)
                f3 = f(y + f2 / 2)
                return y + (f1 + 2 * f2 + 2 * f3 + f(y + f3)) / 6

    def features(self, source, read):
        y = with_positions(self.look_up("source", source))
        for layer in range(self.layers):
            y = self.encoder_layer(part(self.weights, f"encoder.layers.{layer}"), y)
        memory, x = norm(self.weights, "encoder.norm", y), with_positions(self.look_up("target", read))
        for layer in range(self.layers):
            weights = part(self.weights, f"decoder.layers.{layer}")
            x = x + self.self_attention(weights, x, causal=True)
            x = x + self.cross_attention(weights, x, memory)
            x = x + self.feed_forward(weights, x)
        return norm(self.weights, "decoder.norm", x)


PAPER_1 = {
    "baseline": Paper1,
    "node-vanilla": partial(Paper1, field=vanilla),
    "node-t-baseline": partial(Paper1, field=t_baseline),
    "node-t-concat": partial(Paper1, field=t_concat, ode_solver="heun3"),
}
RECURRENT = {
    "gru-gru": Paper2,
    "lstm-lstm": partial(Paper2, cell=lstm),
    "bilstm-gru": BiLstmToGru,
    "gru-gru-attn": partial(Paper2, attends=True),
    "lstm-lstm-attn": partial(Paper2, cell=lstm, attends=True),
}
POOLED = {
    f"transformer-gru-{pooling}": partial(TransformerToGru, pooling=pooling)
    for pooling in ("mean", "last", "max", "conv")
}
TRANSFORMERS = {
    "transformer": Transformer,
    "transformer-tiny": Transformer,
    "ode-transformer": partial(Transformer, encoder_integrator="rk2-gated"),
    "ode-transformer-tiny": partial(Transformer, encoder_integrator="rk2-gated"),
}
PLAIN_MODELS = PAPER_1 | RECURRENT | POOLED | TRANSFORMERS
