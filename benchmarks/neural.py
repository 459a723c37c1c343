"""Neural classifiers: accuracy with default parameters, and epoch time against a tutorial loop.

`--parts` selects tables. Accuracies are on each set's test file, which no default was tuned on.
"""

import statistics
import time
from collections import Counter
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from harness import ENGLISH_CORPUS, add_parts_argument, create_parser, start_benchmark
from text_files import read_column
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from natmal import Classifier, Vectors, Word2Vec
from natmal.datasets.splits import create_early_stopping_folds
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer

SEQUENCE_MODELS = ["rnn", "lstm", "gru", "transformer"]
EPOCH_COUNT, BATCH_SIZE, SEQUENCE_LENGTH = 4, 64, 50
PADDING_ID, UNKNOWN_ID = 0, 1


class Dataset(NamedTuple):
    texts: list[str]
    labels: np.ndarray


def get_split_paths(benchmark, dataset):
    if dataset == "nsmc":
        return [benchmark.decompress_data(f"nsmc-{split}.tsv.xz") for split in ("train", "test")]
    return [benchmark.args.data / f"{dataset}-{split}.tsv" for split in ("train", "test")]


def evaluate_model(benchmark, dataset, **parameters):
    """Return two table cells: the mean and per-seed accuracies, and the mean CPU time."""
    train_path, test_path = get_split_paths(benchmark, dataset)
    accuracies, cpu_times = [], []
    for seed in range(benchmark.args.repeats):
        start_time = time.process_time()
        classifier = Classifier(
            seed=seed, threads=benchmark.args.threads, device="cpu", **parameters
        )
        classifier.fit(train_path)
        cpu_times.append(time.process_time() - start_time)
        accuracies.append(classifier.score(test_path))
        benchmark.add_run(
            dataset=dataset,
            seed=seed,
            **parameters,
            cpu_seconds=cpu_times[-1],
            accuracy=accuracies[-1],
        )
    seed_accuracies = ", ".join(f"{100 * accuracy:.1f}" for accuracy in accuracies)
    mean_accuracy, mean_cpu_seconds = statistics.mean(accuracies), statistics.mean(cpu_times)
    return [f"{mean_accuracy:.1%} ({seed_accuracies})", f"{mean_cpu_seconds:.0f} s"]


def measure_accuracy(benchmark, dataset, models=None):
    models = models or benchmark.args.models or ["lstm", "gru"]
    rows = ([model, *evaluate_model(benchmark, dataset, model=model)] for model in models)
    benchmark.print_table(dataset, ["Model", "Accuracy", "CPU time"], rows)


def compare_initial_embeddings(benchmark):
    if benchmark.args.vectors:
        vectors = Vectors.load(benchmark.args.vectors)
    else:
        vectors = Word2Vec().fit(benchmark.decompress_data(ENGLISH_CORPUS)).vectors
    evaluate = partial(evaluate_model, benchmark, "sst2")
    rows = (
        [model, *evaluate(model=model), *evaluate(model=model, vectors=vectors)]
        for model in benchmark.args.models or SEQUENCE_MODELS
    )
    benchmark.print_table("sst2", ["Model", "Random", "CPU time", "Skip-gram", "CPU time"], rows)


class TutorialNetwork(nn.Module):
    """natmal's default LSTM without n-grams, as a tutorial would write it."""

    def __init__(self, vocabulary_size, class_count):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary_size, 100, padding_idx=PADDING_ID)
        nn.init.normal_(self.embedding.weight[1:], std=0.2)  # The default std=1 is less accurate.
        self.recurrent = nn.LSTM(100, 64, batch_first=True, bidirectional=True)
        self.attention = nn.Linear(128, 1, bias=False)
        self.dropout, self.output = nn.Dropout(0.5), nn.Linear(128, class_count)

    def forward(self, ids):
        states = self.recurrent(self.dropout(self.embedding(ids)))[0]
        scores = self.attention(states).masked_fill(ids[..., None] == PADDING_ID, -1e9)
        return self.output(self.dropout((scores.softmax(dim=1) * states).sum(dim=1)))


def encode_padded(token_lists, token_ids):
    padding = [PADDING_ID] * SEQUENCE_LENGTH
    id_lists = ([token_ids.get(token, UNKNOWN_ID) for token in tokens] for tokens in token_lists)
    return torch.tensor([(ids + padding)[:SEQUENCE_LENGTH] for ids in id_lists])


@torch.no_grad()
def compute_accuracy(network, ids, labels):
    predictions = torch.cat([network.eval()(batch).argmax(dim=1) for batch in ids.split(256)])
    return float(np.mean(predictions.numpy() == labels))


def train_with_tutorial_loop(train, test, seed):
    """Return the seconds per epoch and the best epoch's test accuracy, on natmal's split."""
    torch.manual_seed(seed)
    ((train_indices, validation_indices),) = create_early_stopping_folds(
        TextBatch(train.texts), train.labels, seed
    )
    train_tokens, test_tokens = (list(Tokenizer().tokenize(data.texts)) for data in (train, test))
    counts = Counter(token for index in train_indices for token in train_tokens[index])
    token_ids = {token: index for index, (token, _) in enumerate(counts.most_common(), 2)}
    ids, labels = encode_padded(train_tokens, token_ids), torch.tensor(train.labels)
    network = TutorialNetwork(len(token_ids) + 2, train.labels.max() + 1)
    optimizer = torch.optim.Adam(network.parameters())
    training_set = TensorDataset(ids[train_indices], labels[train_indices])
    loader = DataLoader(training_set, BATCH_SIZE, shuffle=True)

    start_time, best_accuracy = time.perf_counter(), -1
    for _ in range(EPOCH_COUNT):
        network.train()
        for batch_ids, batch_labels in loader:
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(batch_ids), batch_labels).backward()
            optimizer.step()
        accuracy = compute_accuracy(
            network, ids[validation_indices], train.labels[validation_indices]
        )
        if accuracy > best_accuracy:
            best_accuracy = accuracy
            best_weights = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    epoch_seconds = (time.perf_counter() - start_time) / EPOCH_COUNT
    network.load_state_dict(best_weights)
    return epoch_seconds, compute_accuracy(
        network, encode_padded(test_tokens, token_ids), test.labels
    )


def train_with_natmal(train, test, seed, **parameters):
    """Like `train_with_tutorial_loop`, but the time includes tokenization."""
    schedule = {"epochs": EPOCH_COUNT, "patience": EPOCH_COUNT, "batch_size": BATCH_SIZE}
    classifier = Classifier(model="lstm", seed=seed, device="cpu", **schedule, **parameters)
    start_time = time.perf_counter()
    classifier.fit(*train)
    return (time.perf_counter() - start_time) / EPOCH_COUNT, classifier.score(*test)


def compare_training_loops(benchmark):
    train, test = (  # SST-2's columns are label and text.
        Dataset(read_column(path, 1), np.array(read_column(path, 0), int))
        for path in get_split_paths(benchmark, "sst2")
    )
    thread_count = benchmark.args.threads
    Classifier(model="lstm", epochs=1).fit(["to warm", "up"], [0, 1])
    torch.set_num_threads(thread_count)
    loops = {
        "Tutorial": train_with_tutorial_loop,
        "natmal, words only": partial(train_with_natmal, threads=thread_count, char_ngrams=0),
        "natmal": partial(train_with_natmal, threads=thread_count),
    }
    results = {name: [] for name in loops}
    for seed in range(benchmark.args.repeats):
        for name, train_model in loops.items():
            epoch_seconds, accuracy = train_model(train, test, seed)
            results[name].append((epoch_seconds, accuracy))
            benchmark.add_run(loop=name, seed=seed, epoch_seconds=epoch_seconds, accuracy=accuracy)
    means = {name: np.mean(runs, axis=0) for name, runs in results.items()}
    rows = [
        [name, f"{seconds:.2f} s", f"{means['Tutorial'][0] / seconds:.1f}x", f"{accuracy:.1%}"]
        for name, (seconds, accuracy) in means.items()
    ]
    benchmark.print_table("lstm on sst2", ["Loop", "Epoch time", "Speed", "Accuracy"], rows)


PARTS = {
    "trec": partial(measure_accuracy, dataset="trec"),
    "nsmc": partial(measure_accuracy, dataset="nsmc"),
    "sst2": compare_initial_embeddings,
    "pretrained": partial(measure_accuracy, dataset="sst2", models=["pretrained"]),
    "speed": compare_training_loops,
}


def main():
    parser = create_parser(__doc__)
    add_parts_argument(parser, PARTS)
    parser.add_argument("--models", nargs="+", choices=SEQUENCE_MODELS)
    parser.add_argument("--vectors", help="skip-gram vectors of enwiki-17m (default: train them)")
    parser.add_argument("--threads", type=int, default=1)
    with start_benchmark(parser) as benchmark:
        for part in benchmark.args.parts:
            PARTS[part](benchmark)


if __name__ == "__main__":
    main()
