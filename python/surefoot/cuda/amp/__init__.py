"""`surefoot.amp` with "cuda" filled in. Without a GPU, each part warns and turns itself off."""

from surefoot.cuda.amp.autocast_mode import autocast, custom_bwd, custom_fwd
from surefoot.cuda.amp.grad_scaler import GradScaler

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]
