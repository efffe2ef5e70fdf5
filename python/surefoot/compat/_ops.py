"""`torch.ops`: the namespaces of the ops that `torch.library.custom_op` has defined."""
