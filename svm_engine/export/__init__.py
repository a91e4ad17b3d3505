"""Models as ONNX graphs. Needs the package onnx."""
