"""natmal's tasks in sweep.py. Each function does the untimed setup and returns the timed call."""

from functools import partial
from pathlib import Path

from sweep_queries import bind_query, bind_unseen_query, sample_evenly, transform_each_text
from text_files import LABEL_COLUMN, TEXT_COLUMN, read_column, read_lines

import natmal
from natmal import LSA, BagOfWords, Classifier, Vectors, Vocabulary, Word2Vec


def prepare_training(class_name, path, output=None, **parameters):
    def train_model():
        model = getattr(natmal, class_name)(**parameters).fit(path)
        if output:
            model.save(output)

    return train_model


def prepare_lsa_transform(model_path, corpus):
    model, texts = LSA.load(model_path), read_lines(corpus)
    return lambda: (model.transform(texts), model.top_terms())


def prepare_word_prediction(corpus):
    model = Word2Vec(epochs=1, min_count=2).fit(corpus)

    def predict_words():
        for word in model.wv.words[:20]:
            model.predict_word([word])
            model.predict_context(word)

    return predict_words


def prepare_tokenization(corpus):
    from natmal.text.tokenizer import Tokenizer

    tokenizer = Tokenizer()
    return lambda: list(tokenizer.tokenize(read_lines(corpus)))


def prepare_vocabulary_reading(corpus):
    return partial(Vocabulary.read, corpus)


def prepare_encoding(corpus):
    texts = read_lines(corpus)
    vocabulary = Vocabulary.read(texts)
    return lambda: (vocabulary.encode(texts), vocabulary.one_hot(texts[0]))


def prepare_counting(corpus):
    texts = read_lines(corpus)
    return lambda: BagOfWords().fit_transform(texts)


def prepare_tfidf(corpus):
    return lambda: BagOfWords(weighting="tfidf", word_ngrams=2).fit_transform(read_lines(corpus))


def prepare_single_transforms(corpus):
    texts = read_lines(corpus)
    return partial(
        transform_each_text, BagOfWords().fit(texts).transform, sample_evenly(texts, 200)
    )


def prepare_query(vectors_path, query_name, word_count, warms_up=False):
    return bind_query(Vectors.load(vectors_path), query_name, word_count, warms_up)


def prepare_first_query(vectors_path, word):
    return partial(Vectors.load(vectors_path).most_similar, word)


def prepare_unseen_query(model_path, query_name, words_path):
    return bind_unseen_query(Vectors.load(model_path), query_name, words_path)


def prepare_evaluation(vectors_path):
    return Vectors.load(vectors_path).evaluate


def prepare_embedding(vectors_path, corpus):
    return partial(Vectors.load(vectors_path).embed, read_lines(corpus))


def prepare_single_embeddings(vectors_path, corpus):
    texts = sample_evenly(read_lines(corpus), 200)
    return partial(transform_each_text, Vectors.load(vectors_path).embed, texts)


def prepare_loading(vectors_path):
    return partial(Vectors.load, vectors_path)


def prepare_saving(vectors_path, output):
    return partial(Vectors.load(vectors_path).save, output)


def prepare_construction(vectors_path):
    vectors = Vectors.load(vectors_path)
    return partial(Vectors, list(vectors), vectors.matrix)


def prepare_alignment(vectors_path):
    vectors = Vectors.load(vectors_path)
    return lambda: vectors.align(vectors).moved(10)


def prepare_classification(model_path, method_name, table_path):
    method = getattr(Classifier.load(model_path), method_name)
    return partial(method, read_column(table_path, TEXT_COLUMN))


def prepare_classifier_test(model_path, table_path):
    texts, labels = read_column(table_path, TEXT_COLUMN), read_column(table_path, LABEL_COLUMN)
    return partial(Classifier.load(model_path).test, texts, labels)


def prepare_file_prediction(model_path, table_path):
    return partial(Classifier.load(model_path).predict, Path(table_path))


def prepare_word_plot(vectors_path, output):
    vectors = Vectors.load(vectors_path)
    return lambda: natmal.plot_words(vectors, ["war", "city"]).savefig(output)


def prepare_other_plots(vectors_path, classifier_path, table_path, output):
    vectors, report = Vectors.load(vectors_path), Classifier.load(classifier_path).test(table_path)

    def save_plots():
        natmal.plot_pairs(vectors, [("he", "his"), ("they", "their")]).savefig(output)
        natmal.plot_similarity(vectors, vectors.words[:10]).savefig(output)
        natmal.plot_loss(vectors).savefig(output)
        natmal.plot_confusion(report).savefig(output)

    return save_plots


def prepare_explorer(vectors_path, output):
    vectors = Vectors.load(vectors_path)
    return lambda: natmal.explore(vectors).save(output)


def prepare_thesaurus_lookups(vectors_path):
    thesaurus, words = natmal.Thesaurus(), Vectors.load(vectors_path).words[::30]

    def look_up_words():
        for word in words:
            if word in thesaurus:
                thesaurus.senses(word)
                thesaurus.synonyms(word)
                thesaurus.antonyms(word)
                thesaurus.path_similarity(word, "dog")

    return look_up_words


def prepare_refinement(vectors_path):
    return partial(natmal.refine, Vectors.load(vectors_path), wordnet=True)


def prepare_embedding_layer(vectors_path, corpus):
    vectors, texts = Vectors.load(vectors_path), read_lines(corpus)

    def embed_texts():
        layer, encode_texts = natmal.embedding_layer(vectors)
        return layer(encode_texts(texts))

    return embed_texts


def prepare_autoencoder_call(model_path, method_name, *arguments):
    return partial(getattr(natmal.Autoencoder.load(model_path), method_name), *arguments)
