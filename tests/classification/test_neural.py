import subprocess
import sys


def test_neural_backend_names_missing_extra_while_sparse_models_work():
    script = """
import sys; sys.modules["torch"] = None
import natmal.cli.commands.classify.predict, natmal.cli.commands.classify.test
from natmal import Classifier
for model in "nb", "gru":
    print(Classifier(model=model).fit(["a", "b"], [0, 1]).score(["a"], [0]))
"""
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.stdout == "1.0\n"
    assert "--model gru needs the 'neural' extra" in process.stderr
