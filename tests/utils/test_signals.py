import signal

from natmal.io.files import open_output
from natmal.utils.signals import allow_immediate_exit, use_default_signal_handlers


def is_immediate_exit_enabled():
    with use_default_signal_handlers():
        return signal.getsignal(signal.SIGINT) is signal.SIG_DFL


def test_immediate_exit_is_disabled_by_default():
    assert not is_immediate_exit_enabled()


def test_open_output_disables_immediate_exit_until_closed(tmp_path):
    with allow_immediate_exit(True):
        with open_output(tmp_path / "out"):
            assert not is_immediate_exit_enabled()
        assert is_immediate_exit_enabled()


def test_use_default_signal_handlers_restores_previous_handler():
    with allow_immediate_exit(True):
        assert is_immediate_exit_enabled()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
