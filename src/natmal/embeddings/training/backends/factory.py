"""Select the backend of a word2vec or fastText run. Each is imported only if it is used."""

from natmal.embeddings.training.config import TrainingConfig
from natmal.embeddings.training.losses import Loss
from natmal.embeddings.training.scheduler import limit_thread_count
from natmal.embeddings.training.trainer import Trainer
from natmal.kernels.context_windows import ChunkedCorpus
from natmal.kernels.subword_buffer import SubwordComposition
from natmal.text.corpus import Corpus
from natmal.utils.arrays import Float64Array


def create_trainer(
    config: TrainingConfig,
    corpus: Corpus,
    text: ChunkedCorpus,
    update_rates: Float64Array,
    loss: Loss,
    composition: SubwordComposition | None,
) -> Trainer:
    """Create a trainer with zero weights. `update_rates` are per word and per token id."""
    if config.is_distributed:
        from natmal.embeddings.training.backends.ray.driver import ClusterTrainer
        from natmal.embeddings.training.backends.ray.replica import ReplicaConfig
        from natmal.embeddings.training.backends.ray.sharded_corpus import ShardedCorpus

        assert isinstance(corpus, ShardedCorpus)
        replica_config = ReplicaConfig(
            text, loss, composition, config.dim, config.cbow, config.is_deterministic
        )
        return ClusterTrainer(corpus, replica_config, config.epochs, config.lr)
    if config.loss == "softmax":
        from natmal.embeddings.training.backends.softmax import SoftmaxTrainer

        return SoftmaxTrainer(
            text,
            update_rates,
            composition,
            dim=config.dim,
            cbow=config.cbow,
            thread_count=config.thread_count,  # They share each step, so any number is useful.
            epoch_count=config.epochs,
        )
    from natmal.embeddings.training.backends.cpu import SimdTrainer

    return SimdTrainer(
        text,
        update_rates,
        loss,
        composition,
        dim=config.dim,
        cbow=config.cbow,
        thread_count=limit_thread_count(len(corpus.ids), config.thread_count, config.epochs),
        reproducible=config.is_deterministic,
    )
