"""How `CircuitLayer` runs a circuit: the tracer, the compiler and the kernel. Nothing here is public."""
