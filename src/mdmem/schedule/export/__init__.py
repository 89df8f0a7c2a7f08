"""What another scheduler needs to call mdmem."""
