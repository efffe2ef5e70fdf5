"""The part of `torch.distributed.elastic` that scripts for torchrun import."""
