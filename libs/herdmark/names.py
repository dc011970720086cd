import re
import unicodedata
from typing import Annotated

from pydantic import AfterValidator

from herdmark.errors import HerdmarkError

MAX_LENGTH = 100
SLUG = "[a-z0-9][a-z0-9-]{0,47}"  # No dot or underscore, which Kafka confuses, and which would end a prefix.


def clean_name(text: str, of: str) -> str:
    """Any text will do. Accents are composed, because macOS spells them apart in folder names."""
    name = unicodedata.normalize("NFC", text).strip()
    if not 0 < len(name) <= MAX_LENGTH or any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise HerdmarkError(
            f"{text[:MAX_LENGTH]!r}: the name of {of} must be 1 to {MAX_LENGTH} printable characters"
        )
    return name


def slug_of(name: str) -> str:
    plain = unicodedata.normalize("NFKD", name.casefold().replace("'", "")).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain))[:48]


def _checked(text: str) -> str:
    try:
        return clean_name(text, "it")
    except HerdmarkError:  # so that pydantic says where it stands
        raise ValueError(f"it must be 1 to {MAX_LENGTH} printable characters") from None


Name = Annotated[str, AfterValidator(_checked)]
