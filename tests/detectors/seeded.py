"""torchvision's detectors with seeded weights, scaled so that a photograph has many detections with distinct scores.

No layer but those that give scores has a bias, so an image of the mean colour has no features, and nothing in it.
"""

import torch
import torch.nn.functional as F
from torch import nn

# For the layers that predict, by a part of their paths: the spread of their results on the photograph, and their bias.
_PREDICTORS = {
    "rpn.head.cls_logits": (1.0, 0.0),
    "cls_logits": (0.4, -5.5),
    "cls_score": (2.0, 0.0),
    "classification_head.module_list": (2.0, 0.0),
    "bbox_": (0.2, 0.0),
}
_CLASSES, _BACKGROUND = 91, 8.0  # The second is added to the class for no object, where a softmax has one.


def photograph(name, height, width):
    import skimage.data

    image = torch.from_numpy(getattr(skimage.data, name)()).permute(2, 0, 1) / 255
    return F.interpolate(image[None], (height, width), mode="bilinear", antialias=True)[0].contiguous()


def blank(model, like):
    return torch.tensor(model.transform.image_mean)[:, None, None].expand_as(like).contiguous()


def seeded_detector(name, image, **options):
    """Each layer is scaled when the image first reaches it."""
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None, **options).eval()
    unscaled = {layer: path for path, layer in model.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)}

    def scale_once(layer, inputs):
        if layer in unscaled:
            _scale(layer, unscaled.pop(layer), *inputs)

    hooks = [layer.register_forward_pre_hook(scale_once) for layer in unscaled]
    with torch.no_grad():
        model([image])
    for hook in hooks:
        hook.remove()
    return model


def _scale(layer, path, x):
    part = next((each for each in _PREDICTORS if each in path and getattr(layer, "groups", 1) == 1), None)
    spread, bias = _PREDICTORS.get(part, (1.0, 0.0))
    weight = layer.weight.normal_().movedim(1, -1)
    if part and x.numel() > x.shape[1]:  # Blind to what all places share, or one class would win everywhere.
        usual = F.normalize(x.movedim(1, -1).flatten(0, -2).mean(0), dim=0)
        weight -= (weight @ usual)[..., None] * usual
    if layer.bias is not None:
        layer.bias.zero_()
    weight *= spread / layer.forward(x).square().mean().sqrt()
    if part:
        layer.bias += bias
    if part in ("cls_score", "classification_head.module_list"):
        layer.bias[::_CLASSES] += _BACKGROUND
