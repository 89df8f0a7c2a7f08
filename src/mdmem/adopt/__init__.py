"""Takes on a memory that was kept without mdmem, and brings back what it lost."""
