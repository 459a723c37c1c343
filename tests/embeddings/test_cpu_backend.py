import numpy as np
import pytest

from natmal import LSA, PPMI, FastText, GloVe, Word2Vec
from natmal.embeddings.training import scheduler
from natmal.embeddings.training.backends import cpu
from natmal.embeddings.training.backends.cpu import SimdTrainer
from natmal.embeddings.training.losses import NegativeSampling
from natmal.embeddings.training.trainer import Job
from natmal.kernels.context_windows import END_OF_LINE, create_chunked_corpus
from natmal.kernels.subword_buffer import SubwordComposition


@pytest.mark.parametrize(
    ("model", "parameters"),
    [
        (Word2Vec, {}),
        (Word2Vec, {"method": "cbow"}),
        (Word2Vec, {"loss": "hierarchical"}),
        (Word2Vec, {"loss": "softmax", "max_vocab": 50, "sample": 1e-4}),
        (FastText, {}),
        (FastText, {"cbow": True}),
        (GloVe, {}),
    ],
)
def test_seeded_multithreaded_fit_is_bit_identical(long_corpus, monkeypatch, model, parameters):
    monkeypatch.setattr(scheduler, "_MIN_ROUND_COUNT", 1)
    monkeypatch.setattr(cpu, "_MIN_CACHED_ROW_UPDATES", 200)  # causes many conflicts
    first, repeated, reseeded = (
        model(dim=8, epochs=1, threads=3, seed=seed, **parameters).fit(long_corpus)
        for seed in (1, 1, 2)
    )
    assert first.wv.matrix.tobytes() == repeated.wv.matrix.tobytes() != reseeded.wv.matrix.tobytes()
    assert first.losses == repeated.losses


@pytest.mark.parametrize("model", [LSA, PPMI])
def test_seeded_factorization_is_bit_identical(long_corpus, model):
    first, repeated = (model(dim=8, threads=3, seed=1).fit(long_corpus) for _ in range(2))
    assert first.wv.matrix.tobytes() == repeated.wv.matrix.tobytes()


@pytest.mark.parametrize(
    ("id_count", "epoch_count", "expected"),
    [(100_000, 50, 1), (10**6, 5, 2), (5 * 10**6, 5, 6), (10**8, 1, 16)],
)
def test_short_run_uses_fewer_threads(id_count, epoch_count, expected):
    assert scheduler.limit_thread_count(id_count, 16, epoch_count) == expected


def test_split_chunks_train_every_pair():
    ids = np.append(np.random.default_rng(0).integers(50, size=999), END_OF_LINE).astype(np.int32)
    text, uniform = create_chunked_corpus(ids, 999, np.ones(50), 64, 3, True), np.full(50, 1 / 50)
    composition = SubwordComposition(
        np.arange(51), np.arange(50, dtype=np.int32), np.ones(50, np.float32)
    )
    loss = NegativeSampling(uniform, uniform, 5, 0.75)
    trainer = SimdTrainer(
        text, uniform, loss, composition, dim=4, cbow=False, thread_count=9, reproducible=True
    )
    _, prediction_count = trainer.workers[0](Job(np.arange(0, 1000, 64), 1, (0.05, 0.05)))
    assert trainer._text.chunk_size == 16
    assert prediction_count == 2 * (998 + 997 + 996)


def merge_copies(initial, copies):
    """Add each delta without its component along the row's displacement so far."""
    rows = initial.copy()
    for copy in copies:
        delta, displacement = copy - initial, rows - initial
        overlap = (delta * displacement).sum(1) / ((displacement**2).sum(1) + 1e-30)
        rows += delta - displacement * overlap.clip(0, 1)[:, None]
    return rows


@pytest.mark.parametrize("cached_row_count", [0, 30, 2048])
def test_round_merges_independent_replica_updates(monkeypatch, cached_row_count):
    """Covers cached rows, conflicting rows and rows that one thread uses."""
    monkeypatch.setattr(cpu, "_MAX_CACHED_ROW_COUNT", cached_row_count)
    monkeypatch.setattr(cpu, "_MAX_CACHED_COPY_COUNT", 0)
    rng, uniform = np.random.default_rng(0), np.full(200, 1 / 200)
    ids = np.append(rng.integers(200, size=95), END_OF_LINE).astype(np.int32)
    text = create_chunked_corpus(ids, 95, np.ones(200), 32, 3, True)
    loss, initial = NegativeSampling(uniform, uniform, 5, 0.75), rng.normal(0, 0.3, (400, 20))

    def train_chunks(starts):
        trainer = SimdTrainer(
            text,
            uniform,
            loss,
            None,
            dim=20,
            cbow=False,
            thread_count=len(starts),
            reproducible=True,
        )
        trainer.inputs[:], trainer.outputs[:] = initial[:200], initial[200:]
        trainer.workers[0](Job(np.array(starts), 1, (0.05, 0.05)))
        return np.concatenate([trainer.inputs, trainer.outputs])

    expected = merge_copies(initial, [train_chunks([start]) for start in (0, 32, 64)])
    np.testing.assert_allclose(train_chunks([0, 32, 64]), expected, atol=1e-5)
