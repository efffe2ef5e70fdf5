"""The question that models ask about ONNX. Surefoot cannot export to it."""


def is_in_onnx_export() -> bool:
    """Whether the caller is being exported, which it never is."""
    return False
