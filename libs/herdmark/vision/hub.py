"""The pretrained models, which are downloaded once."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from huggingface_hub import hf_hub_download

from herdmark.errors import HerdmarkError

Hosted = tuple[str, str]  # a model's name and revision
DETECTOR = ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
SEGMENTER = ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
RESNET_18 = ("timm/resnet18.a1_in1k", "491b427b45c94c7fb0e78b5474cc919aff584bbf")
RESNET_50 = ("timm/resnet50.a1_in1k", "767268603ca0cb0bfe326fa87277f19c419566ef")
MOBILENET = ("timm/mobilenetv3_large_100.ra_in1k", "96f46a1c52932f27492dff66c72378eb99b443a7")
SMALL_VIT = ("facebook/dinov2-small", "ed25f3a31f01632728cabb09d1542f84ab7b0056")
BASE_VIT = ("google/vit-base-patch16-224", "3f49326eb077187dfe1c2a2bb15fbd74e6ab91e3")
ALWAYS_NEEDED = (DETECTOR, SEGMENTER, MOBILENET)
NEEDED = (*ALWAYS_NEEDED, RESNET_18, SMALL_VIT)  # by all but the papers' own recipes
FILES = ("config.json", "model.safetensors")


def cached_files(name: str, revision: str) -> Iterator[tuple[str, bytes]]:
    """What another machine's cache needs, by path, to have the model with no network."""
    folder, top = fetched(name, revision), f"models--{name.replace('/', '--')}"
    yield from ((f"{top}/snapshots/{revision}/{file}", (folder / file).read_bytes()) for file in FILES)


def fetched(name: str, revision: str) -> Path:
    """The model's folder. The network is asked only for what is missing."""
    for file in FILES:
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
