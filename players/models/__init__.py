"""Models that enter from elsewhere or leave for it: ONNX files, and RLlib's checkpoints."""
