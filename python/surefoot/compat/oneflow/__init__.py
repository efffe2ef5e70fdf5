"""What OneFlow's scripts count on, and PyTorch lacks or refuses."""
