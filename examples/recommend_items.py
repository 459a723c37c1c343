"""Item-to-item recommendations from purchases, evaluated on each customer's last purchase.

    python examples/recommend_items.py orders.csv

The file has the columns customer and item, oldest purchase first. The vectors are saved in the
current directory.
"""

import csv
import sys
from collections import defaultdict
from pathlib import Path
from statistics import mean

from natmal import Word2Vec

TOP_K = 10

purchases = defaultdict(list)
with Path(sys.argv[1]).open(encoding="utf-8-sig", newline="") as file:
    for row in csv.DictReader(file):
        purchases[row["customer"]].append(row["item"])
histories = list(purchases.values())

model = Word2Vec(window=20, fixed_window=True, min_count=2)

# Hold out each customer's last purchase, and predict it from the previous one.
item_vectors = model.fit(history[:-1] for history in histories).vectors
test_pairs = [
    history[-2:] for history in histories if len(history) > 1 and history[-2] in item_vectors
]
neighbor_lists = item_vectors.nearest([previous for previous, _ in test_pairs], topn=TOP_K)
hit_rate = mean(
    target in dict(neighbors)
    for (_, target), neighbors in zip(test_pairs, neighbor_lists, strict=True)
)
baseline_hit_rate = mean(target in item_vectors.words[:TOP_K] for _, target in test_pairs)
print(f"The next purchase is among the {TOP_K} nearest items: {hit_rate:.1%}")
print(f"The next purchase is among the {TOP_K} most frequent items: {baseline_hit_rate:.1%}")

item_vectors = model.fit(histories).vectors
item_vectors.save("items.safetensors")
for item in item_vectors.words[:3]:
    print(f"With {item}:", *(neighbor for neighbor, _ in item_vectors.most_similar(item, topn=5)))
