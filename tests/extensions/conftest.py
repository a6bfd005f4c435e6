import sys
from pathlib import Path

# As `local_extensions` in _config.yml does for the book.
sys.path.append(str(Path(__file__).parents[2] / "book/extensions"))
