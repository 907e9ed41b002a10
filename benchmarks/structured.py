"""Images with the structure that real ones have and random ones lack."""

import torch


def structured_images(shape: tuple[int, ...]) -> dict[str, torch.Tensor]:
    """By name. `shape` is [images, channels, height, width]."""
    noise, height, width = torch.randn(shape), *shape[2:]
    rows, columns = torch.arange(height)[:, None], torch.arange(width)
    hole = ((rows - height // 2).abs() < height // 4) & ((columns - width // 3).abs() < width // 4)
    border, spots = (rows < 3) | (columns >= width - 5), torch.rand(height, width) < 0.05
    lone = torch.zeros(shape)
    lone[-1, -1, height // 2, width // 2] = 1
    return {
        "random": noise,
        "zeros": noise * 0,
        "hole": noise * ~hole,
        "faint hole": noise * torch.where(hole, 1e-5, 1),
        "black border": noise * ~border,
        "grey border": noise.masked_fill(border, 114),
        "constant": torch.full(shape, 0.3),
        "stripes": noise * (columns % 4 == 0),
        "lone point": lone,
        **{f"point of {size:g}": noise + lone * size for size in (1e2, 1e3, 1e4, 1e9, 1e30)},
        "spots": noise * spots * 255,
        **{f"spots of {size:g} on noise": noise * (1 + spots * size) for size in (30, 100, 1e4)},
        "all sizes": noise * 10 ** (torch.rand(height, width) * 12 - 6),
        "tiny spots": noise * spots * 1e-30,
        "offset": noise + 1e4,
    }
