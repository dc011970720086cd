"""MHAFF: a ResNet and a vision transformer, fused by multi-head attention.

Queries and values are the transformer's, and keys the ResNet's. Each has a token for every cell of one grid,
since over a single token the softmax is constant and the keys do nothing. The keys are added to the result,
or it could hold only what the frozen transformer saw.
"""

from torch import Tensor, nn
from torch.nn import functional

from herdmark.closeup.frozen import early_stages, patches
from herdmark.closeup.network import CloseUpNetwork, Reading, Summary, residual
from herdmark.modalities import CloseUp
from herdmark.vision.backbone import timm_network
from herdmark.vision.hub import BASE_VIT, RESNET_18, RESNET_50, SMALL_VIT

WIDTH, HEADS = 64, 8
SMALL_SIZES = {"face": (128, 64), "muzzle": (96, 128)}


class Mhaff(CloseUpNetwork):
    """The paper's has ResNet-50 and ViT-B/16. The small one has ResNet-18, narrow at its end, and DINOv2."""

    features, channels, stride = WIDTH, WIDTH, 32

    def __init__(self, modality: CloseUp, paper: bool) -> None:
        super().__init__(modality, (224, 224) if paper else SMALL_SIZES[modality])
        self._resnet, self._vit = (RESNET_50, BASE_VIT) if paper else (RESNET_18, SMALL_VIT)
        self.last_stage = (
            timm_network(RESNET_50).get_submodule("layer4") if paper else residual(256, WIDTH, 2)
        )
        self.from_resnet = nn.Sequential(nn.Linear(2048 if paper else WIDTH, WIDTH), nn.LayerNorm(WIDTH))
        self.from_vit = nn.Sequential(nn.Linear(768 if paper else 384, WIDTH), nn.LayerNorm(WIDTH))
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.summary = Summary(WIDTH * self.grid[0] * self.grid[1], WIDTH)

    def seen(self, batch: Tensor) -> list[Tensor]:
        tokens = functional.adaptive_avg_pool2d(patches(self._vit, batch), self.grid)
        return [early_stages(self._resnet, 3)(batch), tokens]

    def forward(self, early: Tensor, tokens: Tensor) -> Reading:
        keys = self.from_resnet(self.last_stage(early).flatten(2).mT)
        queries = self.from_vit(tokens.flatten(2).mT)
        # Asking for the weights avoids the fused kernel, which has no second derivative.
        attended, _ = self.attention(queries, keys, queries, need_weights=True)
        spatial = (attended + keys).mT.unflatten(2, self.grid)
        return self.summary.read(spatial, spatial)
