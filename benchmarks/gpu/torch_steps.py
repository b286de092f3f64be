"""PyTorch's side: channels-last, cuDNN's autotuning, autocast and a fused optimizer."""

import torch

from benchmarks import networks, problems, torch_models

torch.backends.cudnn.benchmark = True

synchronize = torch.cuda.synchronize
forget_peak_memory = torch.cuda.reset_peak_memory_stats
peak_memory = torch.cuda.max_memory_allocated


def to_numpy(tensor):
    return tensor.detach().float().cpu().numpy()


def training(model, dtype, is_compiled=False, device="cuda"):
    network, early_weight, x, labels = torch_models.build(networks.Model(*model), True)
    network, x, labels = network.to(device), x.to(device), labels.to(device)
    optimizer = torch.optim.SGD(network.parameters(), problems.LEARNING_RATE, 0.9, fused=True)
    scaler = torch.amp.GradScaler(device, problems.LOSS_SCALE, enabled=dtype == "float16")
    if is_compiled:
        network = torch.compile(network, mode="reduce-overhead")

    def step():
        optimizer.zero_grad()
        with torch.autocast(device, getattr(torch, dtype)):
            logits = network(x)
            loss = torch.nn.functional.cross_entropy(logits, labels)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        return [logits.detach(), loss.detach(), early_weight.grad]

    return step
