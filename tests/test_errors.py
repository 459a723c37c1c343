import pickle
import subprocess
import sys

import pytest
import sklearn.exceptions

from natmal.errors import MissingExtraError, NatmalError, NotFittedError


def test_missing_extra_error_names_interpreter_after_pickling():
    message = str(pickle.loads(pickle.dumps(MissingExtraError("Plotting", "plot"))))
    assert sys.executable in message
    assert message.endswith('-m pip install "natmal[plot]"')


@pytest.mark.parametrize(
    "base_class",
    [sklearn.exceptions.NotFittedError, NotFittedError, NatmalError, ValueError, AttributeError],
)
def test_not_fitted_error_is_caught_as_each_base_class(base_class):
    with pytest.raises(base_class, match=r"^Call fit first\.$"):
        raise NotFittedError("Call fit first.")


def test_not_fitted_error_keeps_class_and_message_after_pickling():
    error = pickle.loads(pickle.dumps(NotFittedError("Call fit first.")))
    assert isinstance(error, sklearn.exceptions.NotFittedError)
    assert repr(error) == "NotFittedError('Call fit first.')"


def test_not_fitted_error_does_not_import_sklearn():
    script = (
        "import sys; from natmal.errors import NotFittedError; "
        "print(NotFittedError('message'), 'sklearn' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "message False\n"
