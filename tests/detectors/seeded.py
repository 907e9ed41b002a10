"""torchvision's detectors with seeded weights, scaled so that a photograph has many detections with distinct scores."""

import torch
from torch import nn

# For the layers that predict, by a part of their names: the spread of their results on the photograph, and their bias.
_PREDICTORS = {
    "rpn.head.cls_logits": (1.0, 0.0),
    "cls_logits": (1.2, -7.0),
    "cls_score": (2.0, 0.0),
    "classification_head.module_list": (2.5, 0.0),
    "rpn.head.bbox_pred": (0.2, 0.0),
    "bbox_reg": (0.3, 0.0),
}
_BACKGROUND = 9.0  # added to the first class, where a softmax has one for no object


def photograph(name, height=None, width=None):
    import skimage.data

    image = torch.from_numpy(getattr(skimage.data, name)()).permute(2, 0, 1) / 255
    return (
        nn.functional.interpolate(image[None], (height, width), mode="bilinear", antialias=True)[0] if height else image
    )


def seeded_detector(name, image, **options):
    """Each layer is scaled, as the image reaches it, until its results have the spread that is wanted of them."""
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.get_model(name, weights=None, weights_backbone=None, **options).eval()
    layers = {layer: path for path, layer in model.named_modules() if isinstance(layer, nn.Conv2d | nn.Linear)}

    def scale(layer, inputs):
        if (path := layers.pop(layer, None)) is None:
            return
        is_depthwise = getattr(layer, "groups", 1) > 1
        spread, bias = next((each for part, each in _PREDICTORS.items() if part in path and not is_depthwise), (1, 0))
        layer.weight.normal_()
        if layer.bias is not None:
            layer.bias.zero_()
        layer.weight *= spread / layer.forward(*inputs).square().mean().sqrt()
        if layer.bias is not None:
            layer.bias += bias
            if ("cls_score" in path or "classification_head.module_list" in path) and not is_depthwise:
                layer.bias[::91] += _BACKGROUND

    hooks = [layer.register_forward_pre_hook(scale) for layer in layers]
    with torch.no_grad():
        model([image])
    for hook in hooks:
        hook.remove()
    return model
