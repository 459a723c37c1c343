import numpy as np
import pytest
import torch
from torch import nn

from natmal.errors import TrainingError
from natmal.neural.device import configure_torch_runtime, resolve_device
from natmal.neural.training_loop import (
    TrainingTask,
    ValidationScore,
    create_shuffled_batches,
    train_network,
)


def fit_line(seed=0, score_network=None, learning_rate=0.2, epoch_count=20):
    """Learn y = 3x. Return the network, the history and the learning rate of each step."""
    device, rng, step_rates = resolve_device(), np.random.default_rng(seed), []
    with configure_torch_runtime(device, 2, seed):
        network = nn.Linear(1, 1).to(device)
        optimizer = torch.optim.SGD(network.parameters(), learning_rate)
        optimizer.register_step_pre_hook(
            lambda *_: step_rates.append(optimizer.param_groups[0]["lr"])
        )
        x = torch.linspace(-1, 1, 40, device=device)[:, None]
        task = TrainingTask(
            create_batches=lambda: create_shuffled_batches(np.arange(40), 8, rng),
            compute_loss=lambda batch: (network(x[batch]) - 3 * x[batch]).square().mean(),
            compute_validation_score=score_network and (lambda: score_network(network)),
            optimizers=[optimizer],
            warmup_fraction=0.2,
        )
        return network, train_network(network, task, epoch_count, patience=2), step_rates


def test_train_network_keeps_last_epoch_without_validation():
    with torch.no_grad():  # a caller's mode must not disable training
        network, history, _ = fit_line()
    assert network.weight.item() == pytest.approx(3, abs=0.02)
    assert (len(history.losses), history.validation_losses, history.best_epoch) == (20, [], 20)


@pytest.mark.parametrize(
    "scores",
    [[(3,), (1,), (2,), (2,)], [(1, 0.5), (3, 0.9), (4, 0.9), (0.1, 0.8)]],
    ids=["by loss", "by accuracy first"],
)
def test_train_network_stops_early_and_restores_best_epoch(scores):
    epoch_weights = []

    def score_network(network):
        epoch_weights.append(network.weight.item())
        return ValidationScore(*scores[len(epoch_weights) - 1])

    network, history, _ = fit_line(score_network=score_network)
    assert (history.validation_losses, history.best_epoch) == ([score[0] for score in scores], 2)
    assert network.weight.item() == epoch_weights[1] != epoch_weights[-1]


def test_learning_rate_warms_up_and_decays_over_all_epochs():
    expected = np.interp(np.arange(0.05, 1, 0.1), [0, 0.2, 1], [0, 0.2, 0])
    assert fit_line(epoch_count=2)[2] == pytest.approx(expected)


def test_seeded_training_is_deterministic_and_restores_torch_state():
    rng_state, thread_count = torch.get_rng_state(), torch.get_num_threads()
    first, repeated, reseeded = (fit_line(seed, epoch_count=2)[1].losses for seed in (1, 1, 2))
    assert first == repeated != reseeded
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert torch.get_num_threads() == thread_count


def test_train_network_raises_on_divergence():
    with pytest.raises(TrainingError, match="--lr"):
        fit_line(learning_rate=1e6)
