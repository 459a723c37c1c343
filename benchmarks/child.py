"""Entry point of timed child processes: `python child.py MODULE FUNCTION JSON_ARGUMENTS`.

It imports MODULE, calls FUNCTION and prints the return value as JSON on the last line. Importing
MODULE counts toward the process's time and memory, so a module that several tools share imports
each tool inside the function that uses it.
"""

import json
import sys
from importlib import import_module

if __name__ == "__main__":
    module_name, function_name, encoded_arguments = sys.argv[1:]
    args, kwargs = json.loads(encoded_arguments)
    result = getattr(import_module(module_name), function_name)(*args, **kwargs)
    print(f"\n{json.dumps(result)}")
