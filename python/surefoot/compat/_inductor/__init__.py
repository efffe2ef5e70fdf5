"""`torch._inductor`, whose settings scripts tune."""

from surefoot.compat._inductor import config as config
