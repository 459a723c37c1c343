"""gensim's tasks in sweep.py. Each `prepare_*` function does the setup and returns the call."""

from functools import partial

import numpy as np
from gensim.corpora import Dictionary
from gensim.models import FastText, KeyedVectors, Word2Vec
from gensim.models.word2vec import LineSentence
from gensim.utils import simple_preprocess
from sweep_queries import bind_query, sample_evenly
from text_files import read_lines


def tokenize_file(corpus):
    return [simple_preprocess(line, min_len=1) for line in read_lines(corpus)]


def compute_mean_vector(vectors, text):
    return vectors.get_mean_vector(simple_preprocess(text) or ["a"], pre_normalize=False)


def align_vectors(source, target):
    from scipy.linalg import orthogonal_procrustes

    shared_words = [word for word in source.index_to_key if word in target]
    source_rows, target_rows = (
        rows / np.linalg.norm(rows, axis=1, keepdims=True)
        for rows in (source[shared_words], target[shared_words])
    )
    rotation = orthogonal_procrustes(source_rows, target_rows)[0]
    return source.vectors @ rotation, np.argsort((source_rows @ rotation * target_rows).sum(axis=1))


def prepare_word2vec(corpus, output, reader, **parameters):
    """`reader` is gensim's fastest way to read the corpus: "tokens", "lines" or "corpus_file"."""

    def train_model():
        if reader == "corpus_file":
            source = {"corpus_file": corpus}
        else:
            source = {"sentences": {"tokens": tokenize_file, "lines": LineSentence}[reader](corpus)}
        Word2Vec(**source, workers=2, **parameters).wv.save(output)

    return train_model


def prepare_fasttext(corpus, output, **parameters):
    return lambda: FastText(tokenize_file(corpus), workers=2, **parameters).wv.save(output)


def prepare_word_prediction(corpus):
    model = Word2Vec(tokenize_file(corpus), epochs=1, min_count=2)
    return lambda: [model.predict_output_word([word]) for word in model.wv.index_to_key[:20] * 2]


def prepare_tokenization(corpus):
    return partial(tokenize_file, corpus)


def prepare_vocabulary_reading(corpus):
    return lambda: Dictionary(tokenize_file(corpus))


def prepare_encoding(corpus):
    texts, dictionary = read_lines(corpus), Dictionary(tokenize_file(corpus))
    return lambda: [dictionary.doc2idx(simple_preprocess(text)) for text in texts]


def prepare_query(vectors_path, query_name, word_count, warms_up=False, mmap=None):
    return bind_query(KeyedVectors.load(vectors_path, mmap=mmap), query_name, word_count, warms_up)


def prepare_first_query(vectors_path, word):
    return partial(KeyedVectors.load(vectors_path, mmap="r").most_similar, word)


def prepare_evaluation(vectors_path):
    vectors = KeyedVectors.load(vectors_path)

    def evaluate_vectors():
        from gensim.test.utils import datapath

        vectors.evaluate_word_analogies(datapath("questions-words.txt"), 30_000)
        for name in ("wordsim353.tsv", "simlex999.txt"):
            vectors.evaluate_word_pairs(datapath(name))

    return evaluate_vectors


def prepare_embedding(vectors_path, corpus):
    vectors, texts = KeyedVectors.load(vectors_path), read_lines(corpus)
    return lambda: np.array([compute_mean_vector(vectors, text) for text in texts])


def prepare_single_embeddings(vectors_path, corpus):
    vectors, texts = KeyedVectors.load(vectors_path), sample_evenly(read_lines(corpus), 200)
    return lambda: [compute_mean_vector(vectors, text) for text in texts]


def prepare_loading(vectors_path):
    return partial(KeyedVectors.load, vectors_path, mmap="r")


def prepare_word2vec_loading(vectors_path, binary):
    return partial(KeyedVectors.load_word2vec_format, vectors_path, binary=binary)


def prepare_saving(vectors_path, output, binary):
    return partial(KeyedVectors.load(vectors_path).save_word2vec_format, output, binary=binary)


def prepare_construction(vectors_path):
    source = KeyedVectors.load(vectors_path)
    return lambda: KeyedVectors(source.vector_size).add_vectors(source.index_to_key, source.vectors)


def prepare_alignment(vectors_path):
    vectors = KeyedVectors.load(vectors_path)
    return partial(align_vectors, vectors, vectors)
