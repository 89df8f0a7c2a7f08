"""Reading the memory: the index, ranking and the context."""
