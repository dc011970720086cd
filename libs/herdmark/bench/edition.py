import hashlib
from pathlib import Path

import herdmark


def edition(real: Path) -> str:
    """Where a benchmark keeps its work. Figures from other code, weights or data must not pass for these."""
    digest = hashlib.sha256(bytes(real.resolve()))
    for path in sorted(Path(herdmark.__file__).parent.rglob("*")):
        if path.suffix in (".py", ".safetensors"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:12]
