"""Global tensors: one logical tensor whose parts lie on several ranks.

A global tensor is a tensor on the meta device, which gives it its logical geometry, together with
this rank's part, an ordinary tensor that carries the history. An op first runs on the meta tensors,
so that every rank meets the same errors and learns the same shapes. Then its rule says in which
layouts it can run on the parts, the operands are converted to the cheapest of those, and it runs.
A rank outside the placement holds a meta tensor as its part, and so builds the same graph.

Nothing here is imported until a program names a placement.
"""
