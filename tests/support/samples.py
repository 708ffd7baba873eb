from pathlib import Path

IMPORTS = Path(__file__).parent.parent / "fixtures" / "imports"
