"""Korean reviews: train and visualize vectors, train a classifier and explain its predictions.

    python examples/korean_reviews.py reviews.tsv

The file is any table with a text and a label in each row. Output files go to the current directory.
"""

import sys

from natmal import Classifier, FastText, explore

reviews_path = sys.argv[1]

# fastText needs no morphological analyzer. For morphemes, use Word2Vec(tokenizer="kiwi").
vectors = FastText().fit(reviews_path).vectors
vectors.save("review-vectors.safetensors")
print("Neighbors of 재밌다:", *(word for word, _ in vectors.most_similar("재밌다", topn=5)))

explore(vectors, title="영화 리뷰").save("review-map.html")
print("Open review-map.html in a browser.")

classifier = Classifier().fit(reviews_path)
classifier.save("review-classifier.safetensors")
print(f"Accuracy on held-out reviews: {classifier.held_out_.accuracy:.1%}")

texts = ["배우들 연기가 정말 최고였다", "내용이 너무 지루했다"]
labels, explanations = classifier.predict(texts), classifier.explain(texts)
for text, label, reasons in zip(texts, labels, explanations, strict=True):
    contributions = ", ".join(f"{reason.feature} {reason.weight:+.2f}" for reason in reasons)
    print(f"{text} -> {label}: {contributions}")
