"""The teacher's two models, which are downloaded once."""

from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download

from herdmark.errors import HerdmarkError

DETECTOR = ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
SEGMENTER = ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")


def fetched(name: str, revision: str) -> Path:
    """The model's folder. The network is asked only for what is missing."""
    for file in ("config.json", "model.safetensors"):
        with suppress(FileNotFoundError):
            path = hf_hub_download(name, file, revision=revision, local_files_only=True)
            continue
        try:
            path = hf_hub_download(name, file, revision=revision)
        except Exception as error:  # The hub's client lets its HTTP library's own errors through.
            raise HerdmarkError(
                f"{name}: the model could not be downloaded ({type(error).__name__}). It is fetched once, "
                "from huggingface.co: check the connection and the free disk space, then run this again"
            ) from None
    return Path(path).parent
