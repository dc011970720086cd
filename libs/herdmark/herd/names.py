import unicodedata

from herdmark.errors import HerdmarkError

MAX_LENGTH = 100


def clean_name(text: str, of: str) -> str:
    """Any text will do. Accents are composed, because macOS spells them apart in folder names."""
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= MAX_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise HerdmarkError(
            f"{text[:MAX_LENGTH]!r}: the name of {of} must be 1 to {MAX_LENGTH} printable characters"
        )
    return name
