"""The pretrained pair that finds animals on a camera it has never seen: DETR for boxes, SAM 2.1 for masks."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from torchvision.ops import box_convert, nms
from transformers import DetrForObjectDetection, Sam2Config, Sam2Model
from transformers.utils import logging

from herdmark.arrays import Array, Mask, Picture
from herdmark.errors import HerdmarkError
from herdmark.vision.backbone import as_batch
from herdmark.vision.cutout import resized, shrunk
from herdmark.vision.detections import Detections
from herdmark.vision.instances import detections_from, distinct

DETECTOR = ("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b")
SEGMENTER = ("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5")
ANIMAL_CLASSES = slice(16, 26)  # COCO's bird to giraffe: from above, a cow is often taken for another beast.
DETECTOR_SIDE = 640  # of a square with the input's area; at 480, far cows come out in pieces
SEGMENTER_SIDE = 512  # half its native size: a quarter of the work, and masks good enough for a coat
WORKING_SIDE = 1600
MIN_SCORE = 0.6


class Teacher:
    def __init__(self) -> None:
        self._folders = {model: _fetched(*model) for model in (DETECTOR, SEGMENTER)}
        logging.disable_progress_bar()  # A download is worth one, but not loading.
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

    def find(self, source: Picture) -> Detections:
        picture = shrunk(source, WORKING_SIDE)
        boxes, scores = self.boxes(picture)
        masks = self.masks(picture, boxes)
        kept = distinct(masks)
        return detections_from(
            picture, [masks[i] for i in kept], scores[kept], max(source.shape) / max(picture.shape)
        )

    @torch.inference_mode()
    def boxes(self, picture: Picture, side: int = DETECTOR_SIDE) -> tuple[Array, Array]:
        """Boxes, as fractions of the picture, and their scores. Best first."""
        stretch = np.sqrt(np.clip(picture.shape[1] / picture.shape[0], 1 / 6, 6))
        batch = as_batch([resized(picture, round(side * stretch), round(side / stretch))])
        output = self._detector(batch.to(self._device))
        scores = output.logits[0].softmax(-1)[:, ANIMAL_CLASSES].sum(1).cpu()
        boxes = box_convert(output.pred_boxes[0].cpu(), "cxcywh", "xyxy").clamp(0, 1)
        kept = nms(boxes, scores, 0.75)
        kept = kept[scores[kept] >= MIN_SCORE]
        return boxes[kept].numpy(), scores[kept].numpy()

    @torch.inference_mode()
    def masks(self, picture: Picture, boxes: Array) -> list[Mask]:
        if not len(boxes):
            return []
        output = self._segmenter(
            pixel_values=as_batch([resized(picture, SEGMENTER_SIDE, SEGMENTER_SIDE)]).to(self._device),
            input_boxes=torch.from_numpy(boxes * SEGMENTER_SIDE)[None].to(self._device),
            multimask_output=False,
        )
        height, width = picture.shape[:2]
        masks = []
        for logits, box in zip(output.pred_masks[0, :, 0].cpu().numpy(), boxes, strict=True):
            margin = 0.04 * np.tile(box[2:] - box[:2], 2) * (-1, -1, 1, 1)
            left, top, right, bottom = ((box + margin).clip(0, 1) * (width, height, width, height)).astype(
                int
            )
            mask = np.zeros((height, width), bool)
            mask[top:bottom, left:right] = resized(logits, width, height)[top:bottom, left:right] > 0
            masks.append(mask)
        return masks

    @cached_property
    def _detector(self) -> torch.nn.Module:
        model: torch.nn.Module = DetrForObjectDetection.from_pretrained(self._folders[DETECTOR])
        return model.to(self._device).eval()

    @cached_property
    def _segmenter(self) -> torch.nn.Module:
        config = Sam2Config.from_pretrained(
            self._folders[SEGMENTER],
            prompt_encoder_config={"image_size": SEGMENTER_SIDE},
            vision_config={
                "backbone_feature_sizes": [[SEGMENTER_SIDE // stride] * 2 for stride in (4, 8, 16)]
            },
        )
        model: torch.nn.Module = Sam2Model.from_pretrained(self._folders[SEGMENTER], config=config)
        return model.to(self._device).eval()


def _fetched(name: str, revision: str) -> Path:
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
