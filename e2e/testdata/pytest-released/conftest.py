import os
import sys

# With --import-mode=importlib, pytest does not look for plugins in this folder.
sys.path.append(os.path.dirname(__file__))

pytest_plugins = ["retake_scope"]
