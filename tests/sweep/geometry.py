"""Models of points, graphs and motion."""

import numpy as np
import torch
import torch.nn.functional as F
from sweep.cases import batch, case, inputs, plane, structured
from torch import nn
from torch.autograd import Variable
from torch.export import Dim

NODES, EDGES = Dim("nodes", max=20), Dim("edges", max=40)


@case(inputs((2, 3, 32), (1, 3, 1), (3, 3, 100)), batch() | {2: Dim("points", max=100)})
class PointNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.tnet, self.fc = nn.Conv1d(3, 16, 1), nn.Linear(16, 9)
        self.mlp, self.seg = nn.Sequential(nn.Conv1d(3, 16, 1), nn.BatchNorm1d(16), nn.ReLU()), nn.Conv1d(32, 4, 1)

    def forward(self, x):
        size, _, points = x.size()
        identity = Variable(torch.from_numpy(np.eye(3).flatten().astype(np.float32))).view(1, 9).repeat(size, 1)
        transform = self.fc(torch.max(F.relu(self.tnet(x)), 2, keepdim=True)[0].view(-1, 16)) + identity
        local = self.mlp(torch.bmm(x.transpose(2, 1), transform.view(-1, 3, 3)).transpose(2, 1))
        pooled = nn.MaxPool1d(local.size(-1))(local)
        return self.seg(torch.cat([pooled.repeat(1, 1, points), local], 1)).transpose(2, 1).contiguous()


@case(lambda: [(each,) for each in structured(2, 3, 24)[:4]] + [(torch.randn(2, 3, 9),)], {2: Dim("n", min=4, max=32)})
class EdgeConv(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Sequential(nn.Conv2d(6, 8, 1, bias=False), nn.BatchNorm2d(8), nn.LeakyReLU(0.2))

    def forward(self, x):
        size, _, points = x.shape
        squares = torch.sum(x**2, dim=1, keepdim=True)
        nearest = (2 * x.transpose(2, 1) @ x - squares - squares.transpose(2, 1)).topk(k=4, dim=-1)[1]
        x = x.transpose(2, 1).contiguous()
        neighbours = x.view(size * points, -1)[(nearest + torch.arange(size).view(-1, 1, 1) * points).view(-1), :]
        x = x.view(size, points, 1, 3).repeat(1, 1, 4, 1)
        return self.conv(torch.cat((neighbours.view_as(x) - x, x), dim=3).permute(0, 3, 1, 2)).max(dim=-1)[0]


def dense_graphs():
    graphs = ((8, 0.3), (8, 0), (20, 1), (1, 0), (15, 0.05))
    return [(torch.randn(n, 6), (torch.rand(n, n) < density).float()) for n, density in graphs]


@case(dense_graphs, {0: NODES}, {0: NODES, 1: NODES})
class GcnThenGat(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.a = nn.Parameter(torch.randn(6, 8)), nn.Parameter(torch.randn(16, 1))

    def forward(self, x, adj):
        scale = adj.sum(1).pow(-0.5)
        scale[torch.isinf(scale)] = 0.0
        h = F.relu(torch.spmm(torch.diag(scale) @ adj @ torch.diag(scale) + torch.eye(adj.size(0)), x @ self.weight))
        e = F.leaky_relu(h @ self.a[:8] + (h @ self.a[8:]).T, 0.2)
        return F.elu(F.softmax(torch.where(adj > 0, e, -9e15 * torch.ones_like(e)), dim=1) @ h)


def edge_lists():
    graphs = [(torch.randn(n, 6), torch.randint(n, (2, m))) for n, m in ((8, 12), (20, 1), (1, 3), (5, 40))]
    return [*graphs, (torch.ones(6, 6), torch.zeros(2, 9, dtype=torch.long))]


@case(edge_lists, {0: NODES}, {1: EDGES})
class MessagePassing(nn.Module):
    def __init__(self):
        super().__init__()
        self.message, self.update = nn.Linear(12, 6), nn.GRUCell(6, 6)

    def forward(self, x, edge_index):
        edge_index = edge_index[:, edge_index[0] != edge_index[1]]
        row, col = torch.cat([edge_index, torch.arange(x.size(0)).repeat(2, 1)], dim=1)
        degree = x.new_zeros(x.size(0)).scatter_add_(0, col, x.new_ones(col.size(0)))
        total = torch.zeros_like(x).index_add_(0, col, self.message(torch.cat([x[row], x[col]], -1)).relu())
        return self.update(total / degree.unsqueeze(-1), x)


@case(inputs((10, 6)))
class SparseGcn(nn.Module):
    def __init__(self):
        super().__init__()
        self.adj = (torch.rand(10, 10) * (torch.rand(10, 10) < 0.3)).to_sparse()
        self.fc1, self.fc2 = nn.Linear(6, 8), nn.Linear(8, 3)

    def forward(self, x):
        return F.log_softmax(torch.spmm(self.adj, self.fc2(F.relu(torch.sparse.mm(self.adj, self.fc1(x))))), dim=1)


@case(lambda: [(x, x.roll(1, 3)) for (x,) in inputs((1, 3, 24, 24), (1, 3, 32, 27), offset=3)()], *[plane(8, 32)] * 2)
class FlowWarper(nn.Module):
    def __init__(self):
        super().__init__()
        self.flow = nn.Sequential(nn.Conv2d(6, 32, 3, 1, 1), nn.Tanh(), nn.Conv2d(32, 32, 3, 1, 1), nn.Conv2d(32, 2, 1))

    def forward(self, first, second):
        _, _, H, W = first.size()
        xx, yy = torch.arange(0, W).view(1, -1).repeat(H, 1), torch.arange(0, H).view(-1, 1).repeat(1, W)
        grid = Variable(torch.stack((xx, yy))[None].float()) + self.flow(torch.cat([first, second], 1))
        grid[:, 0, :, :] = 2.0 * grid[:, 0, :, :].clone() / max(W - 1, 1) - 1.0
        grid[:, 1, :, :] = 2.0 * grid[:, 1, :, :].clone() / max(H - 1, 1) - 1.0
        return F.grid_sample(second, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=True)


@case(inputs((1, 3, 2, 24, 24), offset=10))
class ConvLstm(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates, self.head = nn.Conv2d(2 + 32, 4 * 32, 3, padding=1), nn.Conv3d(32, 1, 3, padding=(0, 1, 1))

    def forward(self, video):
        h = c = torch.zeros(video.size(0), 32, *video.shape[3:], device=self.gates.weight.device)
        outputs = []
        for frame in video.unbind(1):
            i, f, o, g = torch.split(self.gates(torch.cat([frame, h], dim=1)), 32, dim=1)
            c = torch.sigmoid(f) * c + torch.sigmoid(i) * torch.tanh(g)
            h = torch.sigmoid(o) * torch.tanh(c)
            outputs += [h]
        return self.head(torch.stack(outputs, 2))


@case(
    lambda: [(torch.randn(n, 3) * scale, torch.randn(n, 3)) for n, scale in ((5, 1), (1, 0), (16, 2))], *[batch(16)] * 2
)
class RadianceField(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(21, 32), nn.ReLU(), nn.Linear(32, 4))

    def forward(self, origins, directions):
        depths = torch.linspace(0.5, 2.0, 8).expand(origins.shape[0], 8)
        points = origins[..., None, :] + directions[..., None, :] * depths[..., :, None]
        waves = [fn(points * f) for f in 2.0 ** torch.linspace(0.0, 2.0, 3) for fn in (torch.sin, torch.cos)]
        raw = self.mlp(torch.cat([points, *waves], -1))
        gaps = torch.cat([depths[..., 1:] - depths[..., :-1], torch.Tensor([1e10]).expand(depths[..., :1].shape)], -1)
        alpha = 1.0 - torch.exp(-F.softplus(raw[..., 3]) * gaps)
        weights = alpha * torch.cumprod(torch.cat([torch.ones((alpha.shape[0], 1)), 1 - alpha + 1e-10], -1), -1)[:, :-1]
        return {"rgb": (weights[..., None] * raw[..., :3].sigmoid()).sum(-2), "depth": (weights * depths).sum(-1)}
