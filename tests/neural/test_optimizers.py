import torch
from torch import nn

from natmal.neural.optimizers import RowAdagrad


def test_row_adagrad_matches_adagrad_for_one_column():
    embeddings = [nn.Parameter(torch.ones(4, 1)) for _ in range(2)]
    optimizers = RowAdagrad(embeddings[0], 0.1), torch.optim.Adagrad(embeddings[1:], 0.1)
    for rows in [[0, 2], [2, 3], [2], [3, 0, 3]]:
        for weights, optimizer, sparse in zip(embeddings, optimizers, [True, False], strict=True):
            vectors = nn.functional.embedding(torch.tensor(rows), weights, sparse=sparse)
            vectors.pow(3).sum().backward()
            optimizer.step()
            optimizer.zero_grad()
    torch.testing.assert_close(*embeddings)
    assert embeddings[0][1] == 1 != embeddings[0][2]
