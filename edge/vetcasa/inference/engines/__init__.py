"""TensorRT: building engines on the device, caching them, and running them without torch."""
