"""The CUMDA paper's network: ResNet-18 at 128 px with a last stride of 1, pooled."""

from torch import Tensor, nn
from torch.nn import functional

from herdmark.coat.network import FlatNetwork
from herdmark.vision.backbone import timm_network
from herdmark.vision.hub import RESNET_18

NOT_BLANK = -20.0  # It has no notion of a plain coat.


class PooledResNet(FlatNetwork):
    input_size, in_colour, features = (128, 128), True, 512

    def __init__(self, pretrained: bool = False) -> None:
        super().__init__()
        self.trunk = timm_network(RESNET_18, pretrained)
        self.trunk.fc = nn.Identity()
        for name in ("layer4.0.conv1", "layer4.0.downsample.0"):
            convolution = self.trunk.get_submodule(name)
            assert isinstance(convolution, nn.Conv2d)
            convolution.stride = (1, 1)
        self.neck = nn.BatchNorm1d(self.features)

    def forward(self, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        vectors = functional.normalize(self.neck(self.trunk(batch)).float())
        return vectors, vectors.new_zeros(len(batch)), vectors.new_full((len(batch),), NOT_BLANK)
