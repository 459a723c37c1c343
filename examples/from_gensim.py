"""A typical gensim script, ported to natmal. Comments show the gensim lines that were replaced.

    python examples/from_gensim.py corpus.txt king

docs/gensim.md maps gensim's names to natmal's. Output files go to the current directory.
"""

import sys

# from gensim.models import KeyedVectors, Word2Vec
from natmal import Vectors, Word2Vec

corpus_path, word = sys.argv[1:]

# sentences = [simple_preprocess(line) for line in open(corpus)]
# sentences = Phrases(sentences, scoring="npmi", threshold=0.5)[sentences]
# model = Word2Vec(sentences, vector_size=100, window=5, min_count=5, sg=1, workers=4)
model = Word2Vec(dim=100, window=5, min_count=5, phrases=True, phrase_passes=1).fit(corpus_path)

print(len(model.wv), "words of", model.wv.vector_size, "dimensions")
print(model.wv.most_similar(word, topn=3))
model.wv.save_word2vec_format("vectors.bin", binary=True)
model.save("word2vec.model")

# model = Word2Vec.load("word2vec.model")
# model.build_vocab(new_sentences, update=True)
# model.train(new_sentences, total_examples=len(new_sentences), epochs=model.epochs)
new_sentences = [["the", word, "wrote", "a", "blogpost"]] * 20
model = Word2Vec(init="word2vec.model").fit(new_sentences)
print("blogpost" in model.wv)

# vectors = KeyedVectors.load_word2vec_format("vectors.bin", binary=True)
vectors = Vectors.load("vectors.bin")
print(vectors.similar_by_word(word, topn=3))
