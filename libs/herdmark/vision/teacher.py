"""The pretrained pair that finds animals on a camera it has never seen: DETR for boxes, SAM 2.1 for masks."""

from collections.abc import Callable
from functools import cache, cached_property

import numpy as np
import torch
from torchvision.ops import box_convert, nms
from transformers import DetrForObjectDetection, Sam2Config, Sam2Model
from transformers.utils import logging

from herdmark.arrays import Array, Mask, Picture
from herdmark.vision.backbone import as_batch, best_device
from herdmark.vision.contrast import is_poorly_lit
from herdmark.vision.cutout import resized, shrunk
from herdmark.vision.detections import SURE, Detections
from herdmark.vision.hub import DETECTOR, SEGMENTER, fetched
from herdmark.vision.instances import WORKING_SIDE, detections_from, distinct
from herdmark.vision.second_look import Guess, is_missed, outlined, scouted, second_look
from herdmark.vision.segmenter import CompactSegmenter

ANIMAL_CLASSES = slice(16, 26)  # COCO's bird to giraffe: from above, a cow is often taken for another beast.
DETECTOR_SIDE = 640  # of a square with the input's area; at 480, far cows come out in pieces
AGAIN_SIDE = 480
SEGMENTER_SIDE = 512  # half its native size: a quarter of the work, and masks good enough for a coat
MIN_SCORE = 0.6


class Teacher:
    def __init__(self, scout: Callable[[], CompactSegmenter]) -> None:
        self._scout = cache(scout)
        self._folders = {model: fetched(*model) for model in (DETECTOR, SEGMENTER)}
        logging.disable_progress_bar()  # A download is worth one, but not loading.
        self._device = best_device()

    def find(self, source: Picture) -> Detections:
        return self.find_in_each([source])[0]

    def find_in_each(self, sources: list[Picture]) -> list[Detections]:
        pictures = [shrunk(source, WORKING_SIDE) for source in sources]
        found = []
        for source, picture, (boxes, scores) in zip(sources, pictures, self.boxes(pictures), strict=True):
            guesses, near = scouted(self._scout(), picture, boxes[scores >= SURE])
            scale = max(source.shape) / max(picture.shape)
            first = _distinct(picture, self.masks(picture, boxes), scores, scale)
            sure = first.boxes[first.scores >= SURE] / np.tile(source.shape[1::-1], 2)
            is_hard = is_poorly_lit(picture) or is_missed(guesses, sure)
            found.append(
                _distinct(picture, *self._look_again(picture, guesses, near, (boxes, scores)), scale)
                if is_hard
                else first
            )
        return found

    def _look_again(
        self, picture: Picture, guesses: list[Guess], near: bool, first: tuple[Array, Array]
    ) -> tuple[list[Mask], Array]:
        guesses = second_look(picture, guesses, near, first, lambda view: self.boxes([view], AGAIN_SIDE)[0])
        masks = self.masks(picture, np.array([guess.box for guess in guesses]))
        return list(map(outlined, guesses, masks)), np.array([guess.score for guess in guesses])

    @torch.inference_mode()
    def boxes(self, pictures: list[Picture], side: int = DETECTOR_SIDE) -> list[tuple[Array, Array]]:
        """For each picture, boxes as fractions of it and their scores, best first.

        Only pictures of one shape share a pass, because padding would make one's boxes depend on another.
        """
        stretches = [np.sqrt(np.clip(picture.shape[1] / picture.shape[0], 1 / 6, 6)) for picture in pictures]
        sizes = [(round(side * stretch), round(side / stretch)) for stretch in stretches]
        found = {}
        for size in set(sizes):
            alike = [n for n in range(len(pictures)) if sizes[n] == size]
            output = self._detector(as_batch([resized(pictures[n], *size) for n in alike], self._detector))
            for n, logits, centred in zip(alike, output.logits.cpu(), output.pred_boxes.cpu(), strict=True):
                scores = logits.softmax(-1)[:, ANIMAL_CLASSES].sum(1)
                boxes = box_convert(centred, "cxcywh", "xyxy").clamp(0, 1)
                kept = nms(boxes, scores, 0.75)
                kept = kept[scores[kept] >= MIN_SCORE]
                found[n] = (boxes[kept].numpy(), scores[kept].numpy())
        return [found[n] for n in range(len(pictures))]

    @torch.inference_mode()
    def masks(self, picture: Picture, boxes: Array) -> list[Mask]:
        if not len(boxes):
            return []
        output = self._segmenter(
            pixel_values=as_batch([resized(picture, SEGMENTER_SIDE, SEGMENTER_SIDE)], self._segmenter),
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


def _distinct(picture: Picture, masks: list[Mask], scores: Array, scale: float) -> Detections:
    kept = distinct(masks)
    return detections_from(picture, [masks[n] for n in kept], scores[kept], scale)
