"""The coat paper's segmenter: Mask R-CNN with a feature pyramid, on timm's ResNet-50."""

from typing import Any

import torch
from timm.layers.norm_act import freeze_batch_norm_2d
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN

from herdmark.arrays import Picture
from herdmark.vision.backbone import as_batch, timm_network
from herdmark.vision.cutout import resized, shrunk
from herdmark.vision.detections import Detections
from herdmark.vision.hub import RESNET_50
from herdmark.vision.instances import WORKING_SIDE, detections_from, distinct
from herdmark.vision.pyramid import fitted


class PaperSegmenter(nn.Module):
    def __init__(self, side: int, pretrained: bool = False) -> None:
        super().__init__()
        self.input_size = (side * 9 // 16, side)
        resnet = freeze_batch_norm_2d(timm_network(RESNET_50, pretrained))
        for name in ("conv1", "layer1"):
            resnet.get_submodule(name).requires_grad_(False)
        pyramid = BackboneWithFPN(
            resnet, {f"layer{n + 1}": str(n) for n in range(4)}, [256, 512, 1024, 2048], 256
        )
        as_given = {"image_mean": [0.0] * 3, "image_std": [1.0] * 3}
        self.model = MaskRCNN(pyramid, num_classes=2, box_score_thresh=0.2, **as_given)

    def forward(self, batch: Tensor, targets: list[dict[str, Tensor]] | None = None) -> Any:
        """The losses if there are targets, and otherwise what was found."""
        self.model.transform.min_size, self.model.transform.max_size = (
            (min(batch.shape[2:]),),
            max(batch.shape[2:]),
        )
        return self.model(list(batch), targets)

    @torch.inference_mode()
    def find_in_each(self, sources: list[Picture]) -> list[Detections]:
        found = []
        for source in sources:
            picture = shrunk(source, WORKING_SIDE)
            [output] = self(as_batch([fitted(picture, self.input_size[1])], self))
            masks = [
                resized(mask, *picture.shape[1::-1]) > 0.5 for mask in output["masks"][:, 0].cpu().numpy()
            ]
            kept, scale = distinct(masks), max(source.shape) / max(picture.shape)
            scores = output["scores"].cpu().numpy()[kept]
            found.append(detections_from(picture, [masks[n] for n in kept], scores, scale))
        return found
