"""Rate-limited messages, so that reading 100,000 files does not print 100,000 lines."""

import logging
import warnings
from collections import Counter

from natmal.errors import NatmalWarning
from natmal.utils.formatting import format_count

_MAX_MESSAGES_PER_TOPIC = 5

logger = logging.getLogger(__name__)


class RateLimitedLogger:
    """Emits the first messages of each topic immediately, and a count of the others on `close`."""

    def __init__(self) -> None:
        self._message_counts: Counter[tuple[str, bool]] = Counter()

    def info(self, topic: str, message: str) -> None:
        self._add_message(topic, message, is_warning=False)

    def warn(self, topic: str, message: str) -> None:
        self._add_message(topic, message, is_warning=True)

    def close(self) -> None:
        for (topic, is_warning), count in self._message_counts.items():
            if (omitted_count := count - _MAX_MESSAGES_PER_TOPIC) > 0:
                _emit_message(f"{topic}: {format_count(omitted_count, 'more file')}.", is_warning)

    def _add_message(self, topic: str, message: str, is_warning: bool) -> None:
        self._message_counts[topic, is_warning] += 1
        if self._message_counts[topic, is_warning] <= _MAX_MESSAGES_PER_TOPIC:
            _emit_message(message, is_warning)


def _emit_message(message: str, is_warning: bool) -> None:
    if is_warning:
        warnings.warn(message, NatmalWarning, stacklevel=2)
    else:
        logger.info(message)
