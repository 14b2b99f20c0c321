"""Python runs this at start-up, from a folder on PYTHONPATH. Any version of Python must be able to."""

import os
import sys

_own_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _own_folder]

_startup = os.path.join(os.path.dirname(_own_folder), "plugins", "startup.py")
if sys.hexversion >= 0x03080000 and os.path.exists(_startup):
    with open(_startup, "rb") as _file:
        exec(compile(_file.read(), "<gk startup>", "exec"), {"__name__": "_gk_startup", "SOURCE": _startup})

# Hand over to the file that this one hides. If there is none, Python ignores the ImportError.
_this_module = sys.modules.pop("sitecustomize")
__import__("sitecustomize")
