"""The handler formats other than Fission's. Nothing here is imported until it is needed."""
